"""How `kernlake.measure` and `kernlake.describe` refuse and warn."""

import sys


class CommandError(Exception):
    """Ends the command with this message and exit code 1, without a traceback."""


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
