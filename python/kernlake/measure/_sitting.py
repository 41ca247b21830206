"""The saved state of a sitting, which is one use of the command with all its resumptions.

It is a hidden folder in the host's, with the settings and a file for each finished task. No name in it is
that of a timing file, so `kernlake run` reads none of it.
"""

import contextlib
import dataclasses
import fcntl
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernlake._files import replace_files
from kernlake._messages import CommandError
from kernlake.measure._entry import Entry
from kernlake.measure._settings import Settings
from kernlake.measure._tasks import Task

_ENTRY_ENDING = ".entry.json"


class Sitting:
    def __init__(self, host_folder: Path) -> None:
        self.folder = host_folder / ".sitting"
        self._settings_file = self.folder / "settings.json"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system gives the lock up when the process ends, so a kill leaves none behind."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / "lock").open("w")
        except OSError as error:
            raise CommandError(f"cannot write in {self.folder.parent}: {error.strerror}") from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise CommandError(f"another process is measuring into {self.folder.parent}") from error
            try:
                yield
            finally:
                if not self.is_unfinished():
                    # A network disk keeps the open lock file, and an empty sitting does no harm.
                    shutil.rmtree(self.folder, ignore_errors=True)

    def is_unfinished(self) -> bool:
        return self._settings_file.exists()

    def has_entries(self) -> bool:
        return self.is_unfinished() and bool(self._entry_files())

    def begin(self, settings: Settings) -> None:
        # A kill while the last sitting was being removed can have left some.
        for path in self._entry_files():
            path.unlink()
        replace_files({self._settings_file: json.dumps(dataclasses.asdict(settings))})

    def settings(self) -> Settings:
        try:
            return Settings(**self._read(self._settings_file))
        except TypeError as error:
            raise self._damaged(self._settings_file, error) from error

    def save(self, task: Task, entry: Entry) -> None:
        replace_files({self._entry_file(task): json.dumps(entry)})

    def saved_entries(self, tasks: list[Task]) -> dict[Task, Entry]:
        """Without those whose module has been edited since."""
        files = {task: self._entry_file(task) for task in tasks}
        saved = {task: self._read(path) for task, path in files.items() if path.exists()}
        return {
            task: entry for task, entry in saved.items() if entry.get("module_sha256") == task.module_sha256
        }

    def finish(self) -> None:
        """The rest goes when the lock is given up."""
        self._settings_file.unlink()

    def _entry_file(self, task: Task) -> Path:
        return self.folder / f"{task.mode.name}.{task.level}.{task.path.stem}{_ENTRY_ENDING}"

    def _entry_files(self) -> list[Path]:
        return list(self.folder.glob(f"*{_ENTRY_ENDING}"))

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise self._damaged(path, error) from error
        if not isinstance(content, dict):
            raise self._damaged(path, "it is no JSON object")
        return content

    def _damaged(self, path: Path, cause: object) -> CommandError:
        return CommandError(f"cannot read {path}: {cause}; remove it, or all of {self.folder} to start again")
