"""`python -m kernlake.measure` with a real PyTorch, in the Python that KERNLAKE_TORCH_PYTHON names."""

import contextlib
import fcntl
import hashlib
import json
import os
import pty
import re
import signal
import statistics
import struct
import subprocess
import termios
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import kernlake
from kernlake.measure._modes import MODES
from lab import COMPILED, EAGER, QUICKLY, Lab, is_running, wait_until

pytestmark = pytest.mark.torch

Ingest = Callable[..., None]

EAGERLY = (*QUICKLY, "--mode=torch")
LOG_PID = "print(os.getpid(), file=open('pids', 'a'), flush=True)"


@pytest.fixture
def lab(tmp_path: Path) -> Lab:
    return Lab(tmp_path, os.environ["KERNLAKE_TORCH_PYTHON"])


def query(statement: str) -> list[tuple[object, ...]]:
    return [tuple(row.values()) for row in kernlake.sql(statement).to_pylist()]


def findings() -> list[tuple[object, ...]]:
    return query("SELECT code, sum(entries) FROM findings GROUP BY 1")


def logged_pids(lab: Lab) -> list[int]:
    return [int(pid) for pid in dict.fromkeys((lab.root / "pids").read_text().split())]


def test_an_entry_has_its_trials_and_its_conditions(lab: Lab, ingest: Ingest) -> None:
    module = lab.add_module("level1/1_Linear", "print('pass', file=open('passes', 'a'), flush=True)")
    printed = lab.measure("--precision=fp32", "--device=cpu", "--mode=torch")
    entry = lab.read()["level1"]["1_Linear.py"]
    trials = entry["trials_ms"]
    assert (lab.root / "passes").read_text().count("pass") == 5 + 1 + 100
    assert entry["num_trials"] == len(trials) == 100
    assert [entry["mean"], entry["std"], entry["min"], entry["max"], entry["median"]] == pytest.approx(
        [summary(trials) for summary in (statistics.mean, statistics.pstdev, min, max, statistics.median)],
        rel=1e-12,
    )
    assert entry["module_sha256"] == hashlib.sha256(module.read_bytes()).hexdigest()
    age = datetime.now(timezone.utc) - datetime.strptime(entry["timed_at"], "%Y-%m-%dT%H:%M:%S%z")
    assert timedelta(0) <= age < timedelta(minutes=5)
    version = subprocess.check_output([lab.python, "-c", "import torch; print(torch.__version__)"], text=True)
    conditions = ("fp32", version.strip(), "warm", 5, "perf_counter")
    assert tuple(entry[key] for key in ("precision", "torch", "l2_cache", "warmups", "timer")) == conditions
    assert printed.endswith(f"Next: kernlake run --source {lab.host}\n")
    assert [path.name for path in lab.host.iterdir()] == [EAGER]
    assert list(module.parent.iterdir()) == [module]

    ingest(lab.host, "lake")
    columns = "precision, torch, l2_cache, warmups, timer"
    assert query(f"SELECT {columns} FROM runs JOIN environments USING (environment_digest)") == [conditions]
    assert query("SELECT ms FROM trials ORDER BY trial") == list(zip(trials))
    assert query("SELECT drift, recorded_at IS NULL FROM runs") == [("none", False)]
    assert findings() == []


def test_the_model_runs_as_in_kernelbench_and_integers_stay_integers(lab: Lab, ingest: Ingest) -> None:
    seeded = "torch.rand(4, 8, generator=torch.Generator().manual_seed(42)).bfloat16()"
    first_weight = "((torch.rand(1, generator=torch.Generator().manual_seed(42)) * 2 - 1) / 8**0.5).item()"
    lab.add_module(
        "level1/1_Checks",
        "assert self.training and not torch.is_grad_enabled()",
        f"assert torch.equal(x, {seeded})",
        f"assert abs(self.layer.weight[0, 0].item() - {first_weight}) < 0.002",
        "assert (more[0].dtype, more[1].dtype, more[2]) == (torch.int64, torch.bool, 2.5)",
        "torch.nn.functional.cross_entropy(x, more[0])",
        inputs="torch.rand(4, 8), torch.randint(0, 8, (4,)), torch.rand(4) > 0.5, 2.5",
    )
    lab.measure(*EAGERLY, "--precision=bf16")
    assert "error" not in lab.read("baseline_time_torch_bf16.json")["level1"]["1_Checks.py"]
    ingest(lab.host, "lake")
    assert query("SELECT mode, precision, status FROM runs") == [("torch", "bf16", "passed")]
    assert findings() == []


def test_a_failure_costs_one_problem_and_its_worker(lab: Lab, ingest: Ingest) -> None:
    failures = {
        "3_Raises": ("raise ValueError('no \\ud800 good')", r"line 12: ValueError: no \? good$"),
        "5_Crashes": ("ctypes.string_at(0)", r"(?s)the worker was killed by signal 11 .*5_Crashes.py"),
        "7_Hangs": ("print('stuck'); time.sleep(1000)", r"timed out after 5 s\nIts last output:\nstuck$"),
        "9_Killed": ("os.kill(os.getpid(), signal.SIGKILL)", "the worker was killed by signal 9, as when"),
    }
    passing = ["1_Fine", "2_Fine", "4_Fine", "6_Fine", "8_Fine", "10_Fine"]
    for name, (line, _) in failures.items():
        lab.add_module(f"level1/{name}", LOG_PID, line)
    for name in passing:
        lab.add_module(f"level1/{name}", LOG_PID)
    printed = lab.measure(*EAGERLY, "--timeout=5")
    entries = lab.read()["level1"]
    assert "6 passed, 4 failed." in printed
    for name, (_, error) in failures.items():
        assert re.match(error, entries[f"{name}.py"]["error"])
        assert entries[f"{name}.py"]["mean"] is None
        assert f"\n  level1/{name} (torch): " in printed
    assert len(logged_pids(lab)) == 1 + len(failures)
    assert not any(map(is_running, logged_pids(lab)))

    ingest(lab.host, "lake")
    assert query("SELECT status, count(*) FROM runs GROUP BY 1 ORDER BY 1") == [("failed", 4), ("passed", 6)]
    assert findings() == [("failed_entry", 4)]


def test_if_nothing_passes_the_exit_code_is_1(lab: Lab) -> None:
    lab.add_module("level1/1_Empty").write_text("import torch\ndef get_inputs(): return []\n")
    printed = lab.measure(*EAGERLY, exit_code=1)
    assert "error: no problem passed" in printed
    assert "Next:" not in printed
    assert "does not define Model, get_init_inputs" in lab.read()["level1"]["1_Empty.py"]["error"]


def test_compiled_entries_count_their_own_graphs(lab: Lab, ingest: Ingest) -> None:
    lab.add_module("level1/1_Relu", layer="torch.nn.ReLU()")
    lab.add_module("level1/2_Lstm", layer="torch.nn.LSTM(8, 3)")
    printed = lab.measure(*QUICKLY)
    compiled = lab.read(COMPILED)["level1"]
    assert [entry["compiled_graphs"] for entry in compiled.values()] == [1, 0]
    assert compiled["1_Relu.py"]["compile_seconds"] * 1000 > compiled["1_Relu.py"]["mean"]
    assert "compiled_graphs" not in lab.read()["level1"]["1_Relu.py"]
    assert "so ran eagerly: level1/2_Lstm (torch-compile-inductor)\n" in printed
    ingest(lab.host, "lake")
    assert query("SELECT count(*) FROM speedups") == [(2,)]
    assert findings() == [("not_compiled", 1)]


def test_the_binary_knows_every_mode_by_its_file(lab: Lab, ingest: Ingest) -> None:
    # PyTorch takes each mode's arguments, but compiles no LSTM, which keeps this quick.
    lab.add_module("level1/1_Lstm", layer="torch.nn.LSTM(8, 3)")
    lab.measure(*QUICKLY, *(f"--mode={mode}" for mode in MODES))
    ingest(lab.host, "lake")
    assert query("SELECT mode FROM runs WHERE status = 'passed' ORDER BY 1") == sorted(zip(MODES))


@pytest.mark.parametrize(("stop", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_sitting_is_unseen_until_it_is_resumed(
    lab: Lab, ingest: Ingest, stop: signal.Signals, exit_code: int
) -> None:
    lab.host.mkdir(parents=True)
    (lab.host / EAGER).write_text("{}")
    lab.add_module("level1/1_Before", LOG_PID)
    edited = lab.add_module("level1/2_Edited")
    lab.add_module("level1/3_Stuck", "while not os.path.exists('go'): open('stuck', 'w'); time.sleep(0.1)")
    process = lab.start(*EAGERLY)
    try:
        wait_until((lab.root / "stuck").exists)
        assert "another process is measuring" in lab.measure("--resume", exit_code=1)
    finally:
        os.killpg(process.pid, stop)
    _, said = process.communicate()
    assert (process.returncode, "Traceback" in said) == (exit_code, False)
    assert (f"{lab.host} --resume" in said) == (stop == signal.SIGINT)
    (worker,) = logged_pids(lab)
    wait_until(lambda: not is_running(worker))
    assert (list(lab.host.rglob("baseline_time*")), lab.read()) == ([lab.host / EAGER], {})

    assert "has an unfinished sitting" in lab.measure(*EAGERLY, exit_code=1)
    assert "another --trials (4)" in lab.measure("--resume", "--trials=5", exit_code=1)
    (lab.root / "go").touch()
    edited.write_text(edited.read_text() + "# Edited\n")
    flags = EAGERLY if stop == signal.SIGKILL else ("--timeout=99",)
    assert "3 passed, 0 failed." in lab.measure(*flags, "--resume")
    assert logged_pids(lab) == [worker]
    entries = lab.read()["level1"]
    assert entries["2_Edited.py"]["module_sha256"] == hashlib.sha256(edited.read_bytes()).hexdigest()
    assert [path.name for path in lab.host.iterdir()] == [EAGER]
    ingest(lab.host, "lake")
    assert query("SELECT status, samples, count(*) FROM runs GROUP BY 1, 2") == [("passed", 4, 3)]
    assert findings() == []


def test_a_file_that_breaks_during_the_sitting_costs_no_time_and_holds_the_others_back(lab: Lab) -> None:
    breaks_it = f"pathlib.Path({str(lab.host / COMPILED)!r}).write_text('{{')"
    lab.add_module("level1/1_Lstm", breaks_it, layer="torch.nn.LSTM(8, 3)")
    assert "--resume" in lab.measure(*QUICKLY, exit_code=1)
    assert not (lab.host / EAGER).exists()
    (lab.host / COMPILED).unlink()
    assert "2 passed" in lab.measure("--resume")


def test_levels_and_numbers_merge_into_what_is_there(lab: Lab, ingest: Ingest) -> None:
    for name in ["level1/1_A", "level1/2_B", "level1/10_C", "level2/1_D", "level4/1_Large"]:
        lab.add_module(name)
    lab.measure(*EAGERLY, "--only=1,9-12")
    first = lab.read()
    lab.add_module("level1/1_A", "1 / 0")
    printed = lab.measure(*EAGERLY, "--level=1", "--only=1-2", "--warmups=3")
    merged = lab.read()
    assert list(merged) == ["level1", "level2"]
    assert list(merged["level1"]) == ["1_A.py", "2_B.py", "10_C.py"]
    assert (merged["level2"], merged["level1"]["10_C.py"]) == (first["level2"], first["level1"]["10_C.py"])
    assert "level1/1_A (torch), in place of an earlier time: " in printed
    ingest(lab.host, "lake")
    warmups = query("SELECT problem, warmups FROM runs WHERE status = 'passed' ORDER BY 1")
    assert warmups == [("10_C.py", 2), ("1_D.py", 2), ("2_B.py", 3)]


def test_another_gpus_file_is_refused_before_anything_is_timed(lab: Lab) -> None:
    lab.add_module("level1/1_A", LOG_PID)
    lab.host.mkdir(parents=True)
    (lab.host / EAGER).write_text(json.dumps({"level2": {"1_B.py": {"mean": 1, "hardware": "NVIDIA L4"}}}))
    assert "would mix times of the hardware 'NVIDIA L4'" in lab.measure(*EAGERLY, exit_code=1)
    assert not (lab.root / "pids").exists()
    assert [path.name for path in lab.host.iterdir()] == [EAGER]


def test_a_folder_outside_the_checkout_needs_the_problems_named(
    lab: Lab, tmp_path_factory: pytest.TempPathFactory
) -> None:
    lab.add_module("level1/1_A")
    lab.host = tmp_path_factory.mktemp("else") / "my desk"
    assert "name one with --problems" in lab.measure(*EAGERLY, exit_code=1)
    printed = lab.measure(*EAGERLY, "--problems=.")
    assert printed.endswith(f"--source '{lab.host}' --problems {lab.root / 'KernelBench'}\n")


def test_a_device_that_cannot_do_it_is_refused(lab: Lab) -> None:
    lab.add_module("level1/1_A")
    lab.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "sees no GPU; --device cpu" in lab.measure("--precision=fp32", exit_code=1)
    assert "has no TF32" in lab.measure("--precision=tf32", "--device=cpu", exit_code=1)


def test_the_worker_does_not_inherit_what_overrules_tf32(lab: Lab) -> None:
    lab.add_module("level1/1_A", "assert not [name for name in os.environ if 'TF32' in name]")
    lab.environment |= {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "NVIDIA_TF32_OVERRIDE": "1"}
    lab.measure(*EAGERLY)


def test_a_terminal_gets_a_bar_with_the_time_left_and_none_of_the_modules_output(lab: Lab) -> None:
    lab.add_module("level1/1_A", "print('noise'); time.sleep(0.05)")
    lab.add_module("level1/2_B")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process = lab.start(*EAGERLY, stderr=terminal)
    os.close(terminal)
    shown = b""
    # Linux reports the terminal's end as an error.
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    assert "2 passed" in process.communicate()[0]
    assert re.search(r"\r1/2 \|.{20}\| \d\d:\d\d left  level1/2_B \(torch\)", shown.decode())
    assert b"noise" not in shown
