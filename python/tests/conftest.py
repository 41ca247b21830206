import subprocess
import sys
from pathlib import Path

import pytest

import kernlake


@pytest.fixture(autouse=True)
def no_dataset_from_outside(monkeypatch, tmp_path):
    monkeypatch.delenv("KERNLAKE_DATASET", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def binary():
    """Found before any test changes folder, since KERNLAKE_BINARY may be a relative path."""
    with pytest.MonkeyPatch.context() as patch:
        found = kernlake.find_binary()
        patch.setenv("KERNLAKE_BINARY", str(found))
        yield found


@pytest.fixture(scope="session")
def ingest(binary):
    def ingest(source, dataset, *flags):
        subprocess.run([binary, "run", f"--source={source}", f"--dataset={dataset}", *flags], check=True)

    return ingest


@pytest.fixture
def write_program():
    def write_program(path: Path, python_code: str) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!{sys.executable}\nimport os, sys\n{python_code}\n")
        path.chmod(0o755)
        return path

    return write_program
