"""Runs a sitting from start to end."""

import shlex
import sys
from contextlib import closing
from pathlib import Path

from kernlake._files import replace_files
from kernlake._messages import CommandError
from kernlake.measure._arguments import PROGRAM, Arguments, parse_arguments
from kernlake.measure._entry import Entry, has_time
from kernlake.measure._modes import MODES
from kernlake.measure._progress import Progress
from kernlake.measure._settings import Settings
from kernlake.measure._sitting import Sitting
from kernlake.measure._summary import print_next_command, print_summary
from kernlake.measure._supervisor import Supervisor
from kernlake.measure._tasks import Task, list_tasks
from kernlake.measure._timing_file import TimingFile

_INTERRUPTED = 130


def main() -> None:
    try:
        _measure(parse_arguments())
    except (CommandError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _measure(arguments: Arguments) -> None:
    folder, sitting = arguments.folder, Sitting(arguments.folder)
    with sitting.locked():
        settings = _choose_settings(arguments, sitting)
        tasks = list_tasks(settings)
        if not arguments.resume:
            sitting.begin(settings)
        try:
            entries = _time_tasks(folder, settings, tasks, sitting)
            files = _merge(folder, settings, tasks, entries)
            replace_files({file.path: file.text() for file in files})
        except (CommandError, OSError, KeyboardInterrupt):
            if sitting.has_entries():
                print(f"What was timed is saved. Continue with: {_resume_command(folder)}", file=sys.stderr)
            else:
                sitting.finish()
            raise
        sitting.finish()
    print_summary(entries, files)
    if not any(map(has_time, entries.values())):
        raise CommandError("no problem passed")
    print_next_command(folder, settings)


def _choose_settings(arguments: Arguments, sitting: Sitting) -> Settings:
    if arguments.resume:
        if not sitting.is_unfinished():
            raise CommandError(
                f"{arguments.folder} has no unfinished sitting; leave out --resume to start one"
            )
        return arguments.resumed_settings(sitting.settings())
    if sitting.has_entries():
        raise CommandError(
            f"{arguments.folder} has an unfinished sitting; continue it with "
            f"`{_resume_command(arguments.folder)}`, or remove {sitting.folder} to drop its times"
        )
    return arguments.new_settings()


def _time_tasks(folder: Path, settings: Settings, tasks: list[Task], sitting: Sitting) -> dict[Task, Entry]:
    entries = sitting.saved_entries(tasks)
    remaining = [task for task in tasks if task not in entries]
    if not remaining:
        return entries
    with closing(Supervisor(settings)) as supervisor:
        # A file that cannot take the results should be found now, and not in some hours.
        for file in _merge(folder, settings, tasks, entries):
            file.refuse_to_mix_with(supervisor.conditions())
        print(
            "Timing on {hardware} in {precision}, with PyTorch {torch}.".format_map(supervisor.conditions()),
            file=sys.stderr,
        )
        with closing(Progress(total=len(tasks), done=len(entries))) as progress:
            for task in remaining:
                progress.start(task)
                entries[task] = supervisor.time(task)
                sitting.save(task, entries[task])
                progress.finish(task, entries[task])
    return entries


def _merge(
    folder: Path, settings: Settings, tasks: list[Task], entries: dict[Task, Entry]
) -> list[TimingFile]:
    """Each mode's file as it is on disk, with the entries so far in place of the tasks' old ones."""
    files = []
    for name in settings.mode:
        mode = MODES[name]
        file = TimingFile(
            folder / mode.file_name(settings.precision), [task for task in tasks if task.mode == mode]
        )
        file.add({task: entry for task, entry in entries.items() if task.mode == mode})
        files.append(file)
    return files


def _resume_command(folder: Path) -> str:
    return f"{PROGRAM} {shlex.quote(str(folder))} --resume"


if __name__ == "__main__":
    main()
