"""The versions and TF32 switches of the user's own PyTorch, which is no dependency of this package."""

import importlib
import os
import sys
from types import ModuleType

from kernlake import _nvml
from kernlake._messages import CommandError

# Each precision, and the name in `torch` of its tensors' type.
PRECISIONS = {"fp32": "float32", "tf32": "float32", "bf16": "bfloat16", "fp16": "float16", "fp64": "float64"}

# These can overrule PyTorch's switches. NVIDIA's images set the first.
TF32_VARIABLES = ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE")


def import_torch() -> ModuleType:
    try:
        return importlib.import_module("torch")
    except (ImportError, OSError) as error:
        raise CommandError(
            f"{sys.executable} cannot import torch ({error}); use the Python that has your PyTorch"
        ) from error


def gpu_versions(torch: ModuleType) -> dict[str, str | None]:
    """Under the keys of `host.toml`. `None` stands for a version that this machine does not tell."""
    # PyTorch for ROCm has no CUDA version, and an NVIDIA driver beside it is not the one in use.
    cuda = torch.version.cuda
    return {"torch": str(torch.__version__), "cuda": cuda, "driver": _nvml.driver_version() if cuda else None}


def set_tf32(torch: ModuleType, precision: str) -> None:
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    # PyTorch's default even in fp32, and so what KernelBench times.
    torch.backends.cudnn.allow_tf32 = True


def tf32_contradiction(torch: ModuleType, precision: str) -> str | None:
    """How the TF32 of matrix products disagrees with the precision, if it does."""
    is_on = torch.backends.cuda.matmul.allow_tf32 and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
    if precision == "fp32" and is_on:
        return "TF32 is on for matrix products, which is tf32 and not fp32"
    if precision == "tf32" and not is_on:
        return "TF32 is off for matrix products, which is fp32 and not tf32"
    return None
