"""Writes a host's `host.toml` from this machine's PyTorch, CUDA and driver.

It is for timings that another script took; those of `kernlake.measure` state their own conditions. Run it
with the Python that took them. Other keys of an existing file, and its comments, are kept.
"""

import argparse
import codecs
import sys
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from kernlake._files import replace_files
from kernlake._messages import CommandError, warn
from kernlake._software import PRECISIONS, gpu_versions, import_torch, tf32_contradiction


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        content = path.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomlkit.parse(content.decode("utf-16" if is_utf16 else "utf-8-sig").replace("\r\n", "\n"))
    except FileNotFoundError:
        return tomlkit.document()
    except (OSError, UnicodeError, TOMLKitError) as error:
        raise CommandError(f"cannot read {path}: {error}; mend it or remove it") from error


def _describe(folder: Path, precision: str) -> None:
    if not folder.is_dir():
        raise CommandError(f"{folder} is not a folder; name the one that holds the host's timing files")
    path = folder / "host.toml"
    document = _read(path)
    torch = import_torch()
    if not torch.cuda.is_available():
        raise CommandError(
            f"PyTorch {torch.__version__} sees no GPU; run this on the machine that took the timings"
        )
    if contradiction := tf32_contradiction(torch, precision):
        warn(f"here {contradiction}; correct --precision, unless the timing script set TF32 itself")
    for key, value in {"precision": precision, **gpu_versions(torch)}.items():
        if value is not None:
            document[key] = value
        elif key in document:
            warn(
                f"cannot tell the {key} version, so {str(document[key])!r} is kept; check that it still holds"
            )
        else:
            warn(f"cannot tell the {key} version, so `{key}` is left out")
    replace_files({path: document.as_string()})
    print(f"Wrote {path}:\n{document.as_string().rstrip()}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kernlake.describe", description=__doc__)
    parser.add_argument("folder", metavar="HOST_FOLDER", type=Path, help="the folder of the timing files")
    parser.add_argument("--precision", required=True, choices=PRECISIONS, help="the precision that was timed")
    arguments = parser.parse_args()
    try:
        _describe(arguments.folder, arguments.precision)
    except CommandError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
