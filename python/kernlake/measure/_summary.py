"""What a finished sitting prints."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernlake._messages import warn
from kernlake.measure._entry import Entry, error_in_brief, has_time
from kernlake.measure._settings import Settings
from kernlake.measure._tasks import Task, levels_above
from kernlake.measure._timing_file import TimingFile

_TASKS_NAMED = 3


def print_summary(entries: Mapping[Task, Entry], files: Sequence[TimingFile]) -> None:
    failed = [task for task, entry in entries.items() if not has_time(entry)]
    print(f"{len(entries) - len(failed)} passed, {len(failed)} failed.")
    for task in failed:
        had_time = any(task in file.replaced_times for file in files)
        print(
            f"  {task}{', in place of an earlier time' if had_time else ''}: {error_in_brief(entries[task])}"
        )
    remarks = {
        "Compiled no graph, and so ran eagerly": [
            task for task, entry in entries.items() if entry.get("compiled_graphs") == 0
        ],
        "Ended with the GPU throttled": [task for task, entry in entries.items() if entry.get("throttling")],
        "Shared the GPU with another process": [
            task for task, entry in entries.items() if entry.get("other_processes")
        ],
    }
    for remark, tasks in remarks.items():
        if tasks:
            print(f"{remark}: {_some_of(tasks)}")
    for file in files:
        print(f"Wrote {file.path}")
        if file.dropped_keys:
            warn(f"{file.path} lost its keys {', '.join(file.dropped_keys)} with the entries they described")


def print_next_command(folder: Path, settings: Settings) -> None:
    command = ["kernlake", "run", "--source", str(folder)]
    if levels_above(folder) != Path(settings.problems):
        command += ["--problems", settings.problems]
    print(f"Next: {shlex.join(command)}")


def _some_of(tasks: Sequence[Task]) -> str:
    named = ", ".join(map(str, tasks[:_TASKS_NAMED]))
    return named if len(tasks) <= _TASKS_NAMED else f"{named} and {len(tasks) - _TASKS_NAMED} more"
