"""Replaces files so that a reader, a full disk or a power cut never meets half of one."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from kernlake._messages import CommandError


def replace_files(texts: Mapping[Path, str]) -> None:
    """Writes every file in full under a hidden name, and only then renames them all."""
    targets = {path: path.resolve() for path in texts}
    drafts = {path: target.with_name(f".{target.name}.{os.getpid()}") for path, target in targets.items()}
    try:
        for path, text in texts.items():
            _write_to_disk(drafts[path], text)
            if targets[path].exists():
                shutil.copymode(targets[path], drafts[path])
        for path in texts:
            drafts[path].replace(targets[path])
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
    for folder in {target.parent for target in targets.values()}:
        _sync_folder(folder)


def _write_to_disk(path: Path, text: str) -> None:
    with path.open("wb") as file:
        file.write(text.encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Makes the renames outlast a power cut, on the file systems that offer it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
