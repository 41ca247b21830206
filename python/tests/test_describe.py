"""`python -m kernlake.describe`, with stand-ins for PyTorch and NVML."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernlake

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DESCRIBED = {"precision": "bf16", "torch": "2.9.0+cu128", "cuda": "12.8", "driver": "570.86.15"}


class Machine:
    def __init__(self, root):
        self.stand_ins = root / "stand-ins"
        self.folder = root / "my_gpu"
        self.file = self.folder / "host.toml"
        self.stand_ins.mkdir()
        self.folder.mkdir()
        self.set_nvml()
        self.set_torch()

    def set_nvml(self, answer="return '570.86.15'"):
        (self.stand_ins / "pynvml.py").write_text(
            "class NVMLError(Exception): pass\n"
            f"def nvmlInit(): {answer}\n"
            f"def nvmlSystemGetDriverVersion(): {answer}\n"
        )

    def set_torch(self, version="2.9.0+cu128", cuda="12.8", has_gpu=True, tf32=False):
        (self.stand_ins / "torch.py").write_text(
            "from types import SimpleNamespace\n"
            f"__version__ = {version!a}\n"
            f"version = SimpleNamespace(cuda={cuda!a})\n"
            f"cuda = SimpleNamespace(is_available=lambda: {has_gpu})\n"
            f"backends = SimpleNamespace(cuda=SimpleNamespace(matmul=SimpleNamespace(allow_tf32={tf32})))\n"
        )

    def describe(self, *arguments, exit_code=0):
        """Gives standard error."""
        modules = os.pathsep.join([str(self.stand_ins), str(Path(kernlake.__file__).parents[1])])
        done = subprocess.run(
            [
                sys.executable,
                "-B",
                "-m",
                "kernlake.describe",
                *(arguments or [self.folder, "--precision=bf16"]),
            ],
            env=os.environ | {"PYTHONPATH": modules},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, "Traceback" in done.stderr) == (exit_code, False), done.stderr
        return done.stderr

    def read(self):
        return tomllib.loads(self.file.read_bytes().decode())


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    return Machine(tmp_path)


def test_it_writes_the_versions_and_nothing_else(machine):
    assert machine.describe() == ""
    assert machine.read() == DESCRIBED
    assert list(machine.folder.iterdir()) == [machine.file]


def test_kernlake_reads_what_it_writes(machine, ingest):
    entry = {"mean": 2, "std": 0.1, "min": 1, "max": 3, "num_trials": 100, "hardware": "NVIDIA L4"}
    (machine.folder / "baseline_time_torch.json").write_text(json.dumps({"level1": {"1_Add.py": entry}}))
    machine.describe()
    ingest(machine.folder, "lake")
    query = "SELECT precision, torch, cuda, driver FROM runs JOIN environments USING (environment_digest)"
    assert kernlake.sql(query).to_pylist() == [DESCRIBED]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_other_keys_and_comments_are_kept(machine, encoding, newline):
    lines = ["# Under the desk", "label = 'Zoë \"2\"'", 'torch = "2.5.0"', "warmups = 5 # as the script"]
    machine.file.write_bytes(newline.join(lines).encode(encoding))
    machine.file.chmod(0o640)
    machine.describe()
    first = machine.file.read_bytes()
    assert machine.read() == DESCRIBED | {"label": 'Zoë "2"', "warmups": 5}
    assert b"# Under the desk\n" in first
    assert b"5 # as the script\n" in first
    assert machine.file.stat().st_mode & 0o777 == 0o640
    machine.describe()
    assert machine.file.read_bytes() == first


def test_any_text_gives_valid_toml(machine):
    text = "".join(map(chr, range(0x100))) + "'''\"\"\"\\u0041\u2028\U0001f600"
    machine.set_torch(version=text)
    machine.describe()
    assert machine.read()["torch"] == text


@pytest.mark.parametrize(
    ("precision", "tf32", "warning"),
    [("fp32", True, "TF32 is on"), ("tf32", False, "TF32 is off"), ("fp32", False, ""), ("tf32", True, "")],
)
def test_tf32_that_contradicts_the_precision_is_warned_of(machine, precision, tf32, warning):
    machine.set_torch(tf32=tf32)
    said = machine.describe(machine.folder, f"--precision={precision}")
    assert warning in said if warning else said == ""
    assert machine.read()["precision"] == precision


def test_a_driver_that_is_not_known_is_left_out(machine):
    machine.set_nvml("raise NVMLError")
    assert "`driver` is left out" in machine.describe()
    assert "driver" not in machine.read()


def test_a_declared_driver_that_cannot_be_checked_is_kept_with_a_warning(machine):
    machine.file.write_text('driver = "550.1"\n')
    machine.set_nvml("raise NVMLError")
    assert "'550.1' is kept" in machine.describe()
    assert machine.read() == DESCRIBED | {"driver": "550.1"}


def test_rocm_has_neither_cuda_nor_nvidias_driver(machine):
    machine.set_torch(version="2.9.0+rocm7.1", cuda=None)
    assert "`cuda` is left out" in machine.describe()
    assert machine.read() == {"precision": "bf16", "torch": "2.9.0+rocm7.1"}


@pytest.mark.parametrize("error", ["ModuleNotFoundError('No module named torch')", "OSError('libcudnn.so')"])
def test_without_torch_nothing_is_written(machine, error):
    (machine.stand_ins / "torch.py").write_text(f"raise {error}")
    assert "cannot import torch" in machine.describe(exit_code=1)
    assert not machine.file.exists()


def test_without_a_gpu_nothing_is_written(machine):
    machine.set_torch(has_gpu=False)
    assert "sees no GPU" in machine.describe(exit_code=1)
    assert not machine.file.exists()


@pytest.mark.parametrize("content", [b"label = unquoted", b"label = '\xe9'", b"cuda = '1'\ncuda = '2'"])
def test_a_file_that_cannot_be_read_is_left_alone(machine, content):
    machine.file.write_bytes(content)
    assert f"cannot read {machine.file}" in machine.describe(exit_code=1)
    assert machine.file.read_bytes() == content


def test_the_folder_and_the_precision_are_not_guessed(machine):
    assert "my_gup is not a folder" in machine.describe("my_gup", "--precision=fp32", exit_code=1)
    assert "--precision" in machine.describe(machine.folder, exit_code=2)
    assert "fp16" in machine.describe(machine.folder, "--precision=int8", exit_code=2)
    assert not machine.file.exists()
