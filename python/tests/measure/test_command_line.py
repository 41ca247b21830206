"""What `python -m kernlake.measure` refuses without PyTorch."""

import subprocess
import sys
from pathlib import Path

import pytest

from kernlake.measure._modes import MODES
from lab import Lab


@pytest.fixture
def lab(tmp_path: Path) -> Lab:
    lab = Lab(tmp_path)
    lab.add_module("level1/1_A")
    return lab


@pytest.mark.parametrize(
    ("flag", "exit_code", "message"),
    [
        ("--only=3-1", 2, "'3-1' is neither a number nor a rising range"),
        ("--only=1,", 2, "'' is neither"),
        ("--trials=0", 2, "'0' is no whole number"),
        ("--timeout=nan", 2, "'nan' is no whole number"),
        ("--device=mps", 2, "'mps' is no device"),
        ("--mode=eager", 2, "torch-compile-cudagraphs"),
        ("--level=../1", 2, "'../1' is no level"),
        ("--level=7", 1, "level7 holds no module"),
        ("--only=1,5-6", 1, "--only names 5-6, but there is no such problem in level1"),
        ("--problems=absent", 1, "absent holds no problems"),
        ("--resume", 1, "has no unfinished sitting"),
    ],
)
def test_a_wrong_flag_is_named(lab: Lab, flag: str, exit_code: int, message: str) -> None:
    assert message in lab.measure("--precision=fp32", flag, exit_code=exit_code)


def test_the_precision_is_not_guessed(lab: Lab) -> None:
    assert "--precision is required" in lab.measure(exit_code=2)


@pytest.mark.parametrize(
    ("torch", "message"),
    [
        ("raise OSError('libcudnn.so')", "cannot import torch (libcudnn.so)"),
        ("import os; print('no driver'); os._exit(3)", "exited with code 3\nIts last output:\nno driver"),
    ],
)
def test_a_pytorch_that_does_not_start_is_no_problems_failure(lab: Lab, torch: str, message: str) -> None:
    (lab.root / "packages" / "torch.py").write_text(torch)
    assert message in lab.measure("--precision=fp32", exit_code=1)
    assert list(lab.host.iterdir()) == []


def test_a_damaged_sitting_is_named(lab: Lab) -> None:
    settings = lab.host / ".sitting" / "settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text("{")
    assert f"cannot read {settings}" in lab.measure("--resume", exit_code=1)


def test_the_modes_are_the_binarys(binary: Path) -> None:
    refusal = subprocess.run([binary, "run", "--as-mode=other"], capture_output=True, text=True).stderr
    assert f"use {', '.join(MODES)}\n" in refusal


def test_neither_command_imports_pyarrow(lab: Lab) -> None:
    code = (
        "import sys, kernlake.describe, kernlake.measure.__main__, kernlake.measure._worker\n"
        "assert 'pyarrow' not in sys.modules and 'torch' not in sys.modules\n"
        "from kernlake import sql\n"
        "assert 'pyarrow' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], env=lab.environment, check=True)
