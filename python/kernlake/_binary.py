"""Finds the binary, runs it, and turns what it says into warnings and exceptions."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sysconfig
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

_NAME = "kernlake" + (sysconfig.get_config_var("EXE") or "")


class KernlakeError(Exception):
    """The binary failed. `exit_code` is 1 for a failure, 2 for wrong usage, and -N for signal N."""

    def __init__(self, message: str, exit_code: int) -> None:
        # Both go in `args`, so that the exception survives being pickled out of a worker process.
        super().__init__(message, exit_code)
        self.message = message
        self.exit_code = exit_code

    def __str__(self) -> str:
        return self.message


class KernlakeWarning(UserWarning):
    """A warning or notice that the binary printed on standard error."""


def find_binary() -> Path:
    """The program that `KERNLAKE_BINARY` names, or else the one that was installed with this package."""
    if chosen := os.environ.get("KERNLAKE_BINARY"):
        if found := shutil.which(chosen):
            return Path(found).absolute()
        raise FileNotFoundError(f"KERNLAKE_BINARY is {chosen!r}, which is not a program")
    for path in _installed_paths():
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError(
        "the kernlake binary is not installed with this package; install the wheel, or set KERNLAKE_BINARY"
    )


def _installed_paths() -> Iterator[Path]:
    """Not PATH, which lacks the environment in many notebooks, and may hold another version."""
    packages = Path(__file__).parent.parent
    # `pip install --target` moves the binary here after recording another place.
    yield packages / "bin" / _NAME
    for distribution in importlib.metadata.distributions(name="kernlake", path=[str(packages)]):
        yield from (Path(file.locate()) for file in distribution.files or [] if file.name == _NAME)
    # An editable install keeps the package apart from its record.
    yield Path(sysconfig.get_path("scripts")) / _NAME


def run(arguments: Sequence[str], standard_input: bytes) -> bytes:
    """Gives standard output. Warnings point at the code that called this function's caller."""
    done = subprocess.run([find_binary(), *arguments], input=standard_input, capture_output=True, check=False)
    # A remark starts with its severity, and may go on for several lines.
    remarks = re.split(r"(?m)^(?=(?:error|warning|notice): )", done.stderr.decode(errors="replace"))
    causes = []
    for remark in filter(None, map(str.strip, remarks)):
        if done.returncode == 0 or remark.startswith(("warning: ", "notice: ")):
            warnings.warn(remark, KernlakeWarning, stacklevel=3)
        else:
            causes.append(remark.removeprefix("error: "))
    if done.returncode < 0:
        causes.append(f"kernlake was killed by signal {-done.returncode}")
    if done.returncode != 0:
        raise KernlakeError("\n".join(causes) or f"kernlake exited with {done.returncode}", done.returncode)
    return done.stdout
