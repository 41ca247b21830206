"""The GPU and the CPU, each with its own timer. Only the worker imports this."""

import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import torch

from kernlake._messages import CommandError
from kernlake._nvml import Sensors
from kernlake._software import gpu_versions, set_tf32, tf32_contradiction
from kernlake.measure._entry import Entry

# KernelBench's size, which is over that of any L2 cache so far.
_L2_CLEARING_BYTES = 256 * 1024 * 1024
_FIRST_CAPABILITY_WITH_TF32 = (8, 0)

Forward = Callable[[], object]


class Device(Protocol):
    name: str

    def conditions(self) -> Entry:
        """The fields that hold for every problem."""

    def reset(self) -> None:
        """Undoes what the problem before has left."""

    def synchronize(self) -> None: ...

    def peak_memory(self) -> Entry:
        """The most since `reset`."""

    def run_trials(self, forward: Forward, count: int) -> list[float]:
        """Gives milliseconds."""

    def state(self) -> Entry:
        """The fields that may change from problem to problem, as they are now."""


def open_device(name: str, precision: str) -> Device:
    return Cpu(precision) if name == "cpu" else Gpu(name, precision)


class Gpu:
    """PyTorch for ROCm offers AMD's GPUs through `torch.cuda` too."""

    def __init__(self, name: str, precision: str) -> None:
        if not torch.cuda.is_available():
            raise CommandError(f"PyTorch {torch.__version__} sees no GPU; --device cpu works without one")
        count = torch.cuda.device_count()
        if int(name.removeprefix("cuda:")) >= count:
            raise CommandError(f"there is no {name}; the last GPU that PyTorch sees is cuda:{count - 1}")
        torch.cuda.set_device(name)
        self.name = name
        self._precision = precision
        properties = torch.cuda.get_device_properties(name)
        self._hardware = properties.name
        if precision == "tf32" and (properties.major, properties.minor) < _FIRST_CAPABILITY_WITH_TF32:
            raise CommandError(f"{self._hardware} has no TF32; use --precision fp32")
        # PyTorch tells the UUID since 2.5.
        has_nvidia_uuid = torch.version.cuda and hasattr(properties, "uuid")
        self._sensors = Sensors.find(str(properties.uuid)) if has_nvidia_uuid else None

    def conditions(self) -> Entry:
        versions = gpu_versions(torch) | {"rocm": torch.version.hip}
        return {
            "hardware": self._hardware,
            "device": self.name,
            **{name: version for name, version in versions.items() if version is not None},
            "timer": "cuda_events",
            "l2_cache": "cold",
        }

    def reset(self) -> None:
        set_tf32(torch, self._precision)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def peak_memory(self) -> Entry:
        return {"peak_memory_bytes": torch.cuda.max_memory_allocated()}

    def run_trials(self, forward: Forward, count: int) -> list[float]:
        torch.cuda.empty_cache()
        trials_ms = []
        for _ in range(count):
            torch.cuda.synchronize()
            start = torch.cuda.Event(enable_timing=True)
            end = torch.cuda.Event(enable_timing=True)
            # Nothing waits for the clearing, so the kernels are launched while it runs.
            self._clear_l2_cache()
            start.record()
            # KernelBench keeps each output until the next is made, which the allocator notices.
            _output = forward()
            end.record()
            torch.cuda.synchronize()
            trials_ms.append(start.elapsed_time(end))
        return trials_ms

    def state(self) -> Entry:
        readings = self._sensors.read() if self._sensors else {}
        if contradiction := tf32_contradiction(torch, self._precision):
            raise RuntimeError(f"after the module ran, {contradiction}")
        return {
            "tf32_matmul": torch.backends.cuda.matmul.allow_tf32,
            "tf32_cudnn": torch.backends.cudnn.allow_tf32,
            **readings,
        }

    def _clear_l2_cache(self) -> None:
        words = _L2_CLEARING_BYTES // torch.int64.itemsize
        torch.empty(words, dtype=torch.int64, device=self.name).fill_(1)


class Cpu:
    name = "cpu"

    def __init__(self, precision: str) -> None:
        if precision == "tf32":
            raise CommandError("--device cpu has no TF32; use --precision fp32")

    def conditions(self) -> Entry:
        return {
            "hardware": _processor_name(),
            "device": self.name,
            "torch": str(torch.__version__),
            "timer": "perf_counter",
            "l2_cache": "warm",
        }

    def reset(self) -> None:
        """The CPU has no cache of memory to give back."""

    def synchronize(self) -> None:
        """The CPU's work is done when the call returns."""

    def peak_memory(self) -> Entry:
        """PyTorch counts only a GPU's."""
        return {}

    def run_trials(self, forward: Forward, count: int) -> list[float]:
        trials_ms = []
        for _ in range(count):
            start = time.perf_counter_ns()
            output = forward()
            trials_ms.append((time.perf_counter_ns() - start) / 1e6)
            # Giving memory back to the system takes time, which is no part of the pass.
            del output
        return trials_ms

    def state(self) -> Entry:
        return {"threads": torch.get_num_threads()}


def _processor_name() -> str:
    """Linux names the model on x86. Elsewhere only the architecture is told."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"(?m)^model name\s*: *(\S.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1].strip() if model else f"{platform.machine()} CPU"
