"""Writes a host's `host.toml` from this machine's PyTorch, CUDA and driver.

Run it with the Python that took the timings. Other keys of an existing file, and its comments, are kept.
"""

import argparse
import codecs
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

_PRECISIONS = ("fp32", "tf32", "bf16", "fp16", "fp64")
_NVIDIA_SMI_SECONDS = 60


class _CannotDescribe(Exception):
    pass


def _versions() -> dict[str, str | None]:
    """`None` stands for a version that this machine does not tell."""
    try:
        torch = importlib.import_module("torch")
    except (ImportError, OSError) as error:
        raise _CannotDescribe(
            f"{sys.executable} cannot import torch ({error}); use the Python that took the timings"
        ) from error
    if not torch.cuda.is_available():
        raise _CannotDescribe(
            f"PyTorch {torch.__version__} sees no GPU; run this on the machine that took the timings"
        )
    # PyTorch for ROCm has no CUDA version, and an NVIDIA driver beside it is not the one in use.
    cuda = torch.version.cuda
    return {"torch": str(torch.__version__), "cuda": cuda, "driver": _driver() if cuda else None}


def _driver() -> str | None:
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_NVIDIA_SMI_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    # There is a line for each GPU, and `[N/A]` in place of what it does not know.
    versions = {line.strip() for line in done.stdout.decode(errors="replace").strip().splitlines()}
    version = versions.pop() if len(versions) == 1 else ""
    return version if version.replace(".", "").isdigit() else None


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        content = path.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomlkit.parse(content.decode("utf-16" if is_utf16 else "utf-8-sig").replace("\r\n", "\n"))
    except FileNotFoundError:
        return tomlkit.document()
    except (OSError, UnicodeError, TOMLKitError) as error:
        raise _CannotDescribe(f"cannot read {path}: {error}; mend it or remove it") from error


def _replace(path: Path, text: str) -> None:
    """A full disk must not cost the keys that were written by hand."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        partial.write_bytes(text.encode(errors="replace"))
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise _CannotDescribe(f"cannot write {path}: {error.strerror}") from error


def _describe(folder: Path, precision: str) -> None:
    if not folder.is_dir():
        raise _CannotDescribe(f"{folder} is not a folder; name the one that holds the host's timing files")
    path = folder / "host.toml"
    document = _read(path)
    for key, value in {"precision": precision, **_versions()}.items():
        if value is not None:
            document[key] = value
        elif key in document:
            _warn(
                f"cannot tell the {key} version, so {str(document[key])!r} is kept; check that it still holds"
            )
        else:
            _warn(f"cannot tell the {key} version, so `{key}` is left out")
    _replace(path, document.as_string())
    print(f"Wrote {path}:\n{document.as_string().rstrip()}")


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kernlake.describe", description=__doc__)
    parser.add_argument("folder", metavar="HOST_FOLDER", type=Path, help="the folder of the timing files")
    parser.add_argument(
        "--precision", required=True, choices=_PRECISIONS, help="the precision that was timed"
    )
    arguments = parser.parse_args()
    try:
        _describe(arguments.folder, arguments.precision)
    except _CannotDescribe as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
