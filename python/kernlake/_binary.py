"""Finds the binary, runs it, and turns what it says into warnings and exceptions."""

import importlib.metadata
import json
import logging
import os
import re
import shutil
import subprocess
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

Word: TypeAlias = str | int | float | date | os.PathLike[str]
Flag: TypeAlias = Word | bool | Iterable[Word] | None

_NAME = "kernlake" + (sysconfig.get_config_var("EXE") or "")
_CHECK_DOES_NOT_HOLD = 3
# A remark starts with its severity, and its further lines are indented.
_WARNING = re.compile(r"(?m)^(?:warning|notice): .*(?:\n .*)*\n?")
# An error's further lines need not be, as in a usage message or a panic.
_START_OF_ERROR = re.compile(r"(?m)^(?=error: |failed: |thread .* panicked)")


class KernlakeError(Exception):
    """The binary failed. `exit_code` is 1 for a failure, 2 for wrong usage, and -N for signal N.

    `result` is the JSON that it printed all the same, or None.
    """

    def __init__(self, message: str, exit_code: int, result: Any = None) -> None:
        # Both go in `args`, so that the exception survives being pickled out of a worker process.
        super().__init__(message, exit_code)
        self.message = message
        self.exit_code = exit_code
        self.result = result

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


def output_of(command: str, flags: Mapping[str, Flag], standard_input: bytes) -> bytes:
    """Gives standard output. Warnings point at the code that called this function's caller."""
    done = _call(command, [], flags, standard_input)
    errors = _warn_and_find_errors(done)
    if done.returncode != 0:
        raise _failure(errors, done.returncode)
    return done.stdout


def json_of(command: str, operands: Iterable[Word | None], flags: Mapping[str, Flag]) -> Any:
    """Gives what `--json` prints. Warnings point at the code that called this function's caller."""
    done = _call(command, operands, {**flags, "json": True}, b"")
    errors = _warn_and_find_errors(done)
    try:
        result = json.loads(done.stdout)
    except ValueError:
        if done.returncode == 0:
            errors = [f"kernlake {command} printed no JSON"]
        raise _failure(errors, done.returncode) from None
    if done.returncode not in (0, _CHECK_DOES_NOT_HOLD):
        raise _failure(errors, done.returncode, result)
    return result


def _call(
    command: str, operands: Iterable[Word | None], flags: Mapping[str, Flag], standard_input: bytes
) -> subprocess.CompletedProcess[bytes]:
    # Values follow `=` and operands follow `--`, so a leading dash is never taken for a flag.
    arguments = [command, *_spell(flags), "--", *(_text(word) for word in operands if word is not None)]
    return subprocess.run([find_binary(), *arguments], input=standard_input, capture_output=True, check=False)


def _spell(flags: Mapping[str, Flag]) -> Iterator[str]:
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            yield flag
        elif isinstance(value, str | os.PathLike) or not isinstance(value, Iterable):
            yield f"{flag}={_text(value)}"
        else:
            yield from (f"{flag}={_text(word)}" for word in value)


def _text(word: Word) -> str:
    if isinstance(word, os.PathLike):
        return os.fspath(word)
    return word.isoformat() if isinstance(word, date) else str(word)


def _warn_and_find_errors(done: subprocess.CompletedProcess[bytes]) -> list[str]:
    said = done.stderr.decode(errors="replace")
    if said:
        logging.getLogger("kernlake").info("%s", said.rstrip())
    remarks = _WARNING.findall(said)
    progress, *errors = _START_OF_ERROR.split(_WARNING.sub("", said))
    if done.returncode == 0:
        # With `keep_going`, a command passes over an error.
        remarks += errors
    for remark in remarks:
        warnings.warn(remark.strip(), KernlakeWarning, stacklevel=4)
    # What a crash prints has no severity, and so looks like progress.
    return [re.sub("^(error|failed): ", "", error.strip()) for error in errors or [progress] if error.strip()]


def _failure(errors: list[str], exit_code: int, result: Any = None) -> KernlakeError:
    if exit_code < 0:
        errors = [*errors, f"kernlake was killed by signal {-exit_code}"]
    return KernlakeError("\n".join(errors) or f"kernlake exited with {exit_code}", exit_code, result)
