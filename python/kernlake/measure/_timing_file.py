"""Merges a sitting's entries into a timing file, which another script may have written."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from kernlake._messages import CommandError
from kernlake.measure._entry import Entry, has_time
from kernlake.measure._tasks import Task, problem_order

# Times that differ in these are never compared, so they do not belong in one file.
_UNMIXABLE = ("hardware", "precision")


class TimingFile:
    """What a file holds besides the problems that are being timed again."""

    def __init__(self, path: Path, tasks: Iterable[Task]) -> None:
        self.path = path
        document = _read(path)
        self._levels: dict[str, dict[str, Any]] = {
            key: value
            for key, value in document.items()
            if key.startswith("level") and isinstance(value, dict)
        }
        self._other_keys = {key: value for key, value in document.items() if key not in self._levels}
        self.replaced_times = {task for task in tasks if any(map(has_time, self._remove(task)))}
        self.dropped_keys: list[str] = []
        if not any(self._levels.values()):
            # Another script's metadata would be read as that of the new entries.
            self.dropped_keys = list(self._other_keys)
            self._other_keys.clear()

    def add(self, entries: Mapping[Task, Entry]) -> None:
        for task, entry in entries.items():
            self._levels.setdefault(task.level, {})[task.problem] = entry

    def refuse_to_mix_with(self, conditions: Entry) -> None:
        for name in _UNMIXABLE:
            for entry in self._timed_entries():
                if entry.get(name) not in (None, conditions[name]):
                    raise CommandError(
                        f"{self.path} would mix times of the {name} {entry[name]!r} with those of "
                        f"{conditions[name]!r}; use another folder, or time all of its problems again"
                    )

    def text(self) -> str:
        document = dict(self._other_keys)
        for level, entries in sorted(self._levels.items()):
            document[level] = {problem: entries[problem] for problem in sorted(entries, key=problem_order)}
        return json.dumps(document, indent=2) + "\n"

    def _remove(self, task: Task) -> list[object]:
        entries = self._levels.get(task.level, {})
        # Some scripts key a problem by its path, with either kind of slash.
        keys = [key for key in entries if PureWindowsPath(key).name == task.problem]
        return [entries.pop(key) for key in keys]

    def _timed_entries(self) -> list[Entry]:
        return [entry for entries in self._levels.values() for entry in entries.values() if has_time(entry)]


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_refuse_repeated_keys)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot merge into {path}: {error}; mend it or move it away") from error
    if not isinstance(document, dict):
        raise CommandError(f"cannot merge into {path}: it is no JSON object; mend it or move it away")
    return document


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python would keep only the last."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"it has the key {key!r} twice")
    return dict(pairs)
