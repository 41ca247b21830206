"""A small checkout of our own modules, and the command that times it."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kernlake

EAGER = "baseline_time_torch.json"
COMPILED = "baseline_time_torch_compile_inductor_default.json"
QUICKLY = ("--precision=fp32", "--device=cpu", "--trials=4", "--warmups=2")

_MODULE = """\
import ctypes, os, pathlib, signal, time
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def forward(self, x, *more):
        {forward}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return []
"""


class Lab:
    def __init__(self, root: Path, python: str = sys.executable) -> None:
        self.root = root
        self.python = python
        self.host = root / "results" / "timing" / "desk"
        # Only the package, since the tests' other packages may be built for another Python.
        shutil.copytree(Path(kernlake.__file__).parent, root / "packages" / "kernlake")
        self.environment = os.environ | {"PYTHONPATH": str(root / "packages")}

    def add_module(
        self,
        name: str,
        *forward: str,
        inputs: str = "torch.rand(4, 8)",
        layer: str = "torch.nn.Linear(8, 3)",
    ) -> Path:
        """`forward` gives the lines that run before the layer."""
        path = self.root / "KernelBench" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        body = "\n        ".join([*forward, "return self.layer(x)"])
        path.write_text(_MODULE.format(layer=layer, forward=body, inputs=inputs))
        return path

    def start(self, *flags: str, stderr: int = subprocess.PIPE) -> subprocess.Popen[str]:
        """In a process group of its own, as a shell would."""
        return subprocess.Popen(
            [self.python, "-m", "kernlake.measure", self.host, *flags],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    def measure(self, *flags: str, exit_code: int = 0) -> str:
        """Gives all that it printed."""
        process = self.start(*flags, stderr=subprocess.STDOUT)
        printed, _ = process.communicate()
        assert (process.returncode, "Traceback" in printed) == (exit_code, False), printed
        return printed

    def read(self, file: str = EAGER) -> Any:
        return json.loads((self.host / file).read_bytes())


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited for two minutes"
        time.sleep(0.05)


def is_running(pid: int) -> bool:
    """A process whose parent was killed may stay a zombie in a container."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")
