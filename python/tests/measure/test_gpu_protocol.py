"""What is asked of a GPU, and in which order, with stand-ins for PyTorch and NVML."""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, Mock, call, patch

import pynvml
import pytest

from kernlake._messages import CommandError
from kernlake.measure._entry import Entry
from kernlake.measure._modes import MODES
from kernlake.measure._progress import Progress
from kernlake.measure._settings import Settings
from kernlake.measure._tasks import Task

SOURCE = b"""
import torch
get_inputs, get_init_inputs, Model = torch.get_inputs, torch.get_init_inputs, torch.Model
"""
TASK = Task(Path("level1/1_A.py"), SOURCE, MODES["torch"])


@pytest.fixture(autouse=True)
def nvml(monkeypatch: pytest.MonkeyPatch) -> Mock:
    nvml = Mock(NVMLError=pynvml.NVMLError, NVML_CLOCK_SM="sm", NVML_CLOCK_MEM="memory")
    nvml.nvmlSystemGetDriverVersion.return_value = "570.86.15"
    nvml.nvmlDeviceGetClockInfo.side_effect = lambda _, clock: {"sm": 1755, "memory": 2619}[clock]
    # Idle, which is no throttling, and the power cap.
    nvml.nvmlDeviceGetCurrentClocksEventReasons.return_value = 0x1 | 0x4
    nvml.nvmlDeviceGetComputeRunningProcesses.return_value = ["ours", "another"]
    monkeypatch.setattr("kernlake._nvml.pynvml", nvml)
    return nvml


@pytest.fixture(autouse=True)
def torch(monkeypatch: pytest.MonkeyPatch) -> Iterator[MagicMock]:
    """It records every call, those of the module's too."""
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    torch = MagicMock(__version__="2.9.0+cu128", Tensor=type("Tensor", (), {}))
    torch.version = SimpleNamespace(cuda="12.8", hip=None)
    torch.int64.itemsize = 8
    torch.cuda.device_count.return_value = 2
    torch.cuda.max_memory_allocated.return_value = 4096
    properties = SimpleNamespace(name="NVIDIA L4", major=8, minor=9, uuid="1234")
    torch.cuda.get_device_properties.return_value = properties
    torch.cuda.Event.side_effect = [torch.start, torch.end] * 3
    torch.start.elapsed_time.side_effect = [99.0, 1.25, 1.75]
    torch.Model.return_value.to.side_effect = lambda **_: torch.forward
    with patch.dict(sys.modules, torch=torch):
        yield torch


def time_on_gpu(precision: str = "fp32", name: str = "cuda:1") -> Entry:
    device = importlib.import_module("kernlake.measure._devices").open_device(name, precision)
    settings = Settings(precision=precision, problems="", warmups=2, trials=2)
    outcome = importlib.import_module("kernlake.measure._protocol").time_task(TASK, device, settings)
    entry: Entry = device.conditions() | outcome
    return entry


def test_the_order_is_kernelbenchs(torch: MagicMock) -> None:
    time_on_gpu()
    preparing = [
        call.manual_seed(42),
        call.get_inputs(),
        call.manual_seed(42),
        call.get_init_inputs(),
        call.Model(),
        call.Model().to(device="cuda:1", dtype=torch.float32),
        call.cuda.synchronize(),
    ]
    warm_up = [call.forward(), call.cuda.synchronize()]
    between = [call.cuda.max_memory_allocated(), call.cuda.empty_cache()]
    trial = [
        call.cuda.synchronize(),
        call.cuda.Event(enable_timing=True),
        call.cuda.Event(enable_timing=True),
        call.empty(32 * 1024 * 1024, dtype=torch.int64, device="cuda:1"),
        call.empty().fill_(1),
        call.start.record(),
        call.forward(),
        call.end.record(),
        call.cuda.synchronize(),
        call.start.elapsed_time(torch.end),
    ]
    calls: list[Any] = [made for made in torch.mock_calls if "__" not in made[0]]
    start = calls.index(call.no_grad())
    assert call.cuda.set_device("cuda:1") in calls[:start]
    assert calls[start + 1 :] == preparing + warm_up * 2 + between + trial * 3


def test_the_entry_has_what_was_found_and_not_the_first_trial(nvml: Mock) -> None:
    assert time_on_gpu() == {
        "mean": 1.5,
        "std": 0.25,
        "min": 1.25,
        "max": 1.75,
        "num_trials": 2,
        "median": 1.5,
        "trials_ms": [1.25, 1.75],
        "hardware": "NVIDIA L4",
        "device": "cuda:1",
        "torch": "2.9.0+cu128",
        "cuda": "12.8",
        "driver": "570.86.15",
        "timer": "cuda_events",
        "l2_cache": "cold",
        "tf32_matmul": False,
        "tf32_cudnn": True,
        "peak_memory_bytes": 4096,
        "sm_clock_mhz": 1755,
        "memory_clock_mhz": 2619,
        "throttling": ["sw_power_cap"],
        "other_processes": 1,
    }
    nvml.nvmlDeviceGetHandleByUUID.assert_called_once_with("GPU-1234")


@pytest.mark.parametrize(("precision", "is_on"), [("fp32", False), ("tf32", True), ("bf16", False)])
def test_tf32_follows_the_precision(torch: MagicMock, precision: str, is_on: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = not is_on
    assert time_on_gpu(precision)["tf32_matmul"] is is_on


def test_a_module_that_turns_tf32_on_gives_no_fp32_time(torch: MagicMock) -> None:
    torch.forward.side_effect = lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    with pytest.raises(RuntimeError, match="after the module ran, TF32 is on"):
        time_on_gpu()


def test_a_gpu_that_is_absent_or_too_old_is_refused(torch: MagicMock) -> None:
    with pytest.raises(CommandError, match="there is no cuda:2"):
        time_on_gpu(name="cuda:2")
    torch.cuda.get_device_properties.return_value.major = 7
    with pytest.raises(CommandError, match="has no TF32"):
        time_on_gpu("tf32")


def test_rocm_has_its_own_version_and_no_nvml(torch: MagicMock, nvml: Mock) -> None:
    torch.version = SimpleNamespace(cuda=None, hip="6.4.4")
    entry = time_on_gpu()
    assert entry["rocm"] == "6.4.4"
    assert not {"cuda", "driver", "throttling"} & set(entry)
    assert nvml.mock_calls == []


def test_what_nvml_does_not_tell_is_left_out(nvml: Mock) -> None:
    unsupported = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    nvml.nvmlDeviceGetClockInfo.side_effect = unsupported
    nvml.nvmlDeviceGetCurrentClocksEventReasons.side_effect = unsupported
    nvml.nvmlDeviceGetCurrentClocksThrottleReasons.return_value = 0
    nvml.nvmlDeviceGetComputeRunningProcesses.return_value = []
    entry = time_on_gpu()
    assert not {"sm_clock_mhz", "memory_clock_mhz", "other_processes"} & set(entry)
    assert entry["throttling"] == []


def test_another_process_is_warned_of_once(capsys: pytest.CaptureFixture[str]) -> None:
    entry, progress = time_on_gpu(), Progress(total=2, done=0)
    progress.finish(TASK, entry)
    progress.finish(TASK, entry)
    progress.close()
    assert capsys.readouterr().err.count("warning: another process is using the GPU") == 1
