"""Merging into timing files, other scripts' too, and replacing them whole."""

import json
from pathlib import Path
from typing import Any

import pytest

from kernlake._files import replace_files
from kernlake._messages import CommandError
from kernlake.measure._entry import summarise_trials
from kernlake.measure._modes import MODES
from kernlake.measure._tasks import Task
from kernlake.measure._timing_file import TimingFile

PATH = Path("baseline_time_torch.json")
TASK = Task(Path("level1/2_New.py"), b"", MODES["torch"])
NEW = {"mean": 1.0, "hardware": "NVIDIA L4", "precision": "fp32", "torch": "2.9.0"}


def merge_into(document: object, encoding: str = "utf-8") -> TimingFile:
    PATH.write_text(json.dumps(document), encoding=encoding)
    file = TimingFile(PATH, [TASK])
    file.add({TASK: NEW})
    return file


def content(file: TimingFile) -> Any:
    return json.loads(file.text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_scripts_entries_are_kept_as_they_are(encoding: str) -> None:
    old = {"1_Old.py": {"mean": 2}, "3_Null.py": None, "4_Text.py": "out of memory"}
    file = merge_into({"note": "é", "level1": old}, encoding)
    assert content(file) == {"note": "é", "level1": old | {"2_New.py": NEW}}


@pytest.mark.parametrize("key", ["2_New.py", "KernelBench/level1/2_New.py", "C:\\level1\\2_New.py"])
def test_metadata_goes_with_the_last_entry_that_it_described(key: str) -> None:
    file = merge_into({"torch_version": "2.5.0", "level1": {key: {"mean": 2, "hardware": "Tesla T4"}}})
    file.refuse_to_mix_with(NEW)
    assert content(file) == {"level1": {"2_New.py": NEW}}
    assert (file.dropped_keys, file.replaced_times) == (["torch_version"], {TASK})


def test_two_precisions_do_not_share_a_file() -> None:
    file = merge_into({"level1": {"1_Old.py": {"mean": 2, "precision": "fp64"}}})
    with pytest.raises(CommandError, match="the precision 'fp64' with those of 'fp32'"):
        file.refuse_to_mix_with(NEW)


@pytest.mark.parametrize("text", [b'{"level1": {', b"[]", b"\xff", b'{"level1": {"1_A.py": 1, "1_A.py": 2}}'])
def test_a_file_that_would_lose_something_is_refused(text: bytes) -> None:
    PATH.write_bytes(text)
    with pytest.raises(CommandError, match=f"cannot merge into {PATH}"):
        TimingFile(PATH, [TASK])


def test_no_file_is_replaced_unless_all_can_be_written() -> None:
    PATH.write_text("old")
    with pytest.raises(CommandError, match=r"cannot write absent/second\.json"):
        replace_files({PATH: "new", Path("absent/second.json"): "new"})
    assert (list(Path().iterdir()), PATH.read_text()) == ([PATH], "old")


def test_the_mean_of_equal_trials_is_within_their_range() -> None:
    entry = summarise_trials([0.1] * 3)
    assert entry["min"] == entry["mean"] == entry["max"]
