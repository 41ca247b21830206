"""Shows how far a sitting is, on standard error."""

import io
import sys

from tqdm import tqdm

from kernlake._messages import warn
from kernlake.measure._entry import Entry, error_in_brief, has_time
from kernlake.measure._tasks import Task


class Progress:
    """A bar on a terminal. A log gets a line for each task instead."""

    def __init__(self, total: int, done: int) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._has_warned_of_sharing = False
        self._bar = tqdm(
            total=total,
            initial=done,
            bar_format="{n}/{total} |{bar:20}| {remaining} left  {desc}",
            # Tasks differ too much for the last few to predict the rest.
            smoothing=0,
            dynamic_ncols=True,
            leave=False,
            ascii=None if self._is_terminal else " #",
            file=sys.stderr if self._is_terminal else io.StringIO(),
        )

    def start(self, task: Task) -> None:
        self._bar.set_description_str(str(task))

    def finish(self, task: Task, entry: Entry) -> None:
        self._bar.update()
        with tqdm.external_write_mode(sys.stderr):
            if not self._is_terminal:
                print(f"{self._bar}: {_outcome(entry)}", file=sys.stderr)
            elif not has_time(entry):
                print(f"{task}: {_outcome(entry)}", file=sys.stderr)
            if entry.get("other_processes") and not self._has_warned_of_sharing:
                warn(f"another process is using the GPU, which can slow the trials; first seen at {task}")
                self._has_warned_of_sharing = True

    def close(self) -> None:
        self._bar.close()


def _outcome(entry: Entry) -> str:
    return f"{entry['mean']:.4g} ms" if has_time(entry) else f"failed: {error_in_brief(entry)}"
