"""The commands' functions against the real binary."""

import inspect
import json
import os
import pty
import shutil
import subprocess
from datetime import date, datetime, timezone
from pathlib import Path

import pytest

import kernlake

FIXTURES = Path(__file__).parents[2] / "fixtures"
SAMPLE = FIXTURES / "sample"
PROBLEMS = ["1_Add.py", "2_Mul.py", "3_Sub.py", "4_Div.py"]
NIGHTS = 8

pytestmark = [
    pytest.mark.usefixtures("binary"),
    pytest.mark.filterwarnings("ignore:notice:kernlake.KernlakeWarning"),
]


def write_sitting(checkout, host, times, **facts):
    """Gives the host's folder."""
    modules, folder = checkout / "KernelBench" / "level1", checkout / "results" / "timing" / host
    modules.mkdir(parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    entries = {}
    for rows, (problem, ms) in enumerate(zip(PROBLEMS, times, strict=True), 8):
        (modules / problem).write_text(
            f"import torch\n\ndef get_inputs():\n    return [torch.rand({rows})]\n"
        )
        numbers = {"mean": ms, "std": ms * 0.005, "min": ms * 0.98, "max": ms * 1.05, "num_trials": 100}
        entries[problem] = {**numbers, "hardware": "NVIDIA L4", "precision": "fp32", **facts}
    (folder / "baseline_time_torch.json").write_text(json.dumps({"level1": entries}))
    return folder


@pytest.fixture(scope="module")
def lake(tmp_path_factory, ingest):
    """`node` is steady. `upgraded` gets a new PyTorch halfway, with its first problem slower since."""
    folder = tmp_path_factory.mktemp("nights")
    for night in range(NIGHTS):
        ms = 2 + night / 1000
        write_sitting(folder / "lab", "node", [ms] * 4)
        first, torch = (ms, "2.8.0") if night < NIGHTS / 2 else (ms * 1.5, "2.9.0")
        write_sitting(folder / "lab", "upgraded", [first, ms, ms, ms], torch=torch)
        ingest(folder / "lab", folder / "lake", f"--observed-at=2026-01-{night + 1:02}")
    return folder / "lake"


def verdicts(report):
    return [problem["verdict"] for problem in report["problems"]]


@pytest.mark.filterwarnings("ignore::kernlake.KernlakeWarning")
def test_a_folder_becomes_a_table():
    shutil.copytree(SAMPLE, "-tree")
    observed_at = datetime(2026, 1, 15, 12, tzinfo=timezone.utc)
    flags = {"name": "sample", "precision": "fp32", "observed_at": observed_at, "dataset": Path("-lake")}
    assert kernlake.run("-tree", dry_run=True, **flags)["dry_run"]
    assert not Path("-lake").exists()
    assert kernlake.run("-tree", dry_run=False, **flags)["snapshot"] == 1
    table = kernlake.sql("SELECT count(*) AS runs, max(observed_at) AS at FROM runs", dataset="-lake")
    assert table.to_pylist() == [{"runs": 104, "at": observed_at}]


def test_a_pipeline_that_fails_in_part_tells_what_it_committed():
    write_sitting(Path("lab"), "node", [2.0] * 4)
    sources = [f'[[sources]]\nname = "{name}"\nfrom = "{name}"\n' for name in ("absent", "lab")]
    Path("-nightly.toml").write_text("".join(sources))
    with pytest.raises(kernlake.KernlakeError, match=r"^absent") as raised:
        kernlake.run(pipeline="-nightly.toml")
    assert raised.value.exit_code == 1
    committed = {source["name"]: source["changed"] for source in raised.value.result["sources"]}
    assert committed == {"absent": False, "lab": True}


def test_an_error_that_is_passed_over_is_a_warning_at_the_callers_line():
    write_sitting(Path("lab"), "node", [2.0] * 4)
    (write_sitting(Path("lab"), "torn", [2.0] * 4) / "baseline_time_torch.json").write_text("{")
    with pytest.warns(kernlake.KernlakeWarning, match=r"(?s)^error: .*torn") as warned:
        line, summary = inspect.currentframe().f_lineno, kernlake.run("lab", keep_going=True)
    assert summary["changed"]
    assert {(warning.filename, warning.lineno) for warning in warned} == {(__file__, line)}
    assert all(str(warning.message).startswith(("error: ", "warning: ", "notice: ")) for warning in warned)


def test_a_terminal_shows_a_caveat_once(binary, lake):
    screen, terminal = pty.openpty()
    command = [binary, "compare", "node@..", "node@..", f"--dataset={lake}"]
    subprocess.run(command, stdout=terminal, stderr=terminal, check=True, timeout=60)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.count(b"the two sides share") == 1


def test_a_wrong_keyword_is_wrong_usage(lake):
    with pytest.raises(kernlake.KernlakeError, match=r"(?s)--min-efect.*--min-effect") as raised:
        kernlake.changes(min_efect=0.1, dataset=lake)
    assert (raised.value.exit_code, raised.value.result) == (2, None)


def test_an_operand_is_never_a_flag(lake):
    with pytest.raises(kernlake.KernlakeError, match="--help") as raised:
        kernlake.compare("--help", "node", dataset=lake)
    assert raised.value.exit_code == 1


def test_compare_takes_the_minimum_effect(lake):
    assert verdicts(kernlake.compare("upgraded", "node", dataset=lake)) == ["slower", "same", "same", "same"]
    assert verdicts(kernlake.compare("upgraded", "node", dataset=lake, min_effect=0.9)) == ["same"] * 4


def test_compare_decides_on_an_upgrade(lake):
    sides = "upgraded,torch=2.9.0", "upgraded,torch=2.8.0"
    comparison = kernlake.compare(*sides, level=1, fail_on_regression=True, dataset=lake)
    assert verdicts(comparison) == ["slower", "same", "same", "same"]


def test_check_gives_a_regression_as_a_result(lake):
    # No night has these times: `check` leaves out what the dataset has already.
    times = {"-a": 2.01, "b": 2.02}
    sittings = [write_sitting(Path(name), "node", [ms * 1.5, ms, ms, ms]) for name, ms in times.items()]
    checked = kernlake.check(*sittings, dataset=lake)
    assert checked["regressions"] == 1
    assert sorted(verdicts(checked["hosts"][0])) == ["same", "same", "same", "slower"]


@pytest.mark.filterwarnings("ignore::kernlake.KernlakeWarning")
def test_check_fails_when_nothing_can_be_judged(lake):
    sitting = write_sitting(Path("branch"), "stranger", [2.01] * 4)
    with pytest.raises(kernlake.KernlakeError) as raised:
        kernlake.check(sitting, dataset=lake)
    assert raised.value.exit_code == 1
    assert kernlake.check(sitting, against="node", dataset=lake)["regressions"] == 0


def test_hosts_are_ranked(lake):
    assert [host["host"] for host in kernlake.hosts(level=1, dataset=lake)["hosts"]] == ["node", "upgraded"]


def test_changes_gives_a_regression_as_a_result(lake):
    assert kernlake.changes(host=["node"], dataset=lake)["incidents"] == []
    flags = {"host": ["node", "upgraded"], "since": date(2026, 1, 2), "fail_on_regression": True}
    assert len(kernlake.changes(**flags, dataset=lake)["incidents"]) == 1


def test_diff_takes_two_revisions_or_one_or_none(lake):
    first, second = date(2026, 1, 1), "2026-01-02"
    assert kernlake.diff(first, second, dataset=lake)["regressions"] == 0
    assert kernlake.diff(first, fail_on_regression=True, dataset=lake)["regressions"] == 1
    assert kernlake.diff(dataset=lake)["sources"] == kernlake.diff(new=True, dataset=lake)["sources"] != []


def test_show_gives_a_run(lake):
    assert kernlake.show("node/torch/level1/2_Mul.py", dataset=lake)["mean_ms"] == 2.007


@pytest.mark.filterwarnings("ignore::kernlake.KernlakeWarning")
def test_results_are_scored_and_ranked(lake):
    shutil.copytree(lake, "lake")
    sample = {"compiled": True, "correctness": True, "metadata": {"hardware": "NVIDIA L4"}}
    results = Path("runs/trial/eval_results.json")
    results.parent.mkdir(parents=True)
    results.write_text(json.dumps({str(problem): {**sample, "runtime": 1.0} for problem in range(1, 5)}))
    score = kernlake.score(results, host="node", level=1, only=range(1, 4))
    assert [problem["speedup"] for problem in score["speedups"]] == pytest.approx([2.007] * 3)
    kernlake.run(evals="runs", against="node", level=1)
    assert {row["experiment"] for row in kernlake.leaderboard()["rows"]} == {"trial"}


def test_log_lists_the_newest_snapshots(lake):
    snapshots = kernlake.log(limit=2, dataset=lake)["snapshots"]
    assert [snapshot["snapshot"] for snapshot in snapshots] == [NIGHTS, NIGHTS - 1]


def test_verify_gives_damage_as_a_result():
    write_sitting(Path("lab"), "node", [2.0] * 4)
    kernlake.run("lab")
    assert kernlake.verify()["faults"] == []
    for path in Path("lake").rglob("*.parquet"):
        path.unlink()
    assert kernlake.verify()["faults"] != []


def test_tables_lists_all_or_one():
    (runs,) = kernlake.tables("runs")
    assert "mean_ms" in [column["name"] for column in runs["columns"]]
    assert runs in kernlake.tables()
