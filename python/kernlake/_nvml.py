"""What NVIDIA's management library tells of the driver and of a GPU. `None` means that it does not tell."""

from collections.abc import Callable
from typing import TypeVar

import pynvml

_Answer = TypeVar("_Answer")

# The bits of NVML's "clocks event reasons" that slow a busy GPU, under nvidia-smi's names.
_THROTTLE_REASONS = {
    0x04: "sw_power_cap",
    0x08: "hw_slowdown",
    0x10: "sync_boost",
    0x20: "sw_thermal_slowdown",
    0x40: "hw_thermal_slowdown",
    0x80: "hw_power_brake_slowdown",
}


def driver_version() -> str | None:
    _ask(pynvml.nvmlInit)
    version: str | bytes | None = _ask(pynvml.nvmlSystemGetDriverVersion)
    # Older releases of the bindings give bytes.
    return version.decode() if isinstance(version, bytes) else version


class Sensors:
    """One GPU's. It is found by UUID, since CUDA and NVML may number the GPUs differently."""

    def __init__(self, handle: object) -> None:
        self._handle = handle

    @classmethod
    def find(cls, uuid: str) -> "Sensors | None":
        _ask(pynvml.nvmlInit)
        handle = _ask(pynvml.nvmlDeviceGetHandleByUUID, f"GPU-{uuid}")
        return None if handle is None else cls(handle)

    def read(self) -> dict[str, object]:
        """An entry's fields, without those that this GPU does not report."""
        readings = {
            "sm_clock_mhz": _ask(pynvml.nvmlDeviceGetClockInfo, self._handle, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": _ask(pynvml.nvmlDeviceGetClockInfo, self._handle, pynvml.NVML_CLOCK_MEM),
            "throttling": self._throttling(),
            "other_processes": self._other_processes(),
        }
        return {name: value for name, value in readings.items() if value is not None}

    def _throttling(self) -> list[str] | None:
        bits = _ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, self._handle)
        if bits is None:
            # Its name in older drivers.
            bits = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, self._handle)
        return None if bits is None else [name for bit, name in _THROTTLE_REASONS.items() if bits & bit]

    def _other_processes(self) -> int | None:
        # In a container NVML may give the host's process ids, so ours is counted and not looked for.
        # A list that lacks even ours is one that the driver hides.
        processes = _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, self._handle)
        return len(processes) - 1 if processes else None


def _ask(question: Callable[..., _Answer], *arguments: object) -> _Answer | None:
    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None
