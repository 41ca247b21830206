"""Finding the binary, and the ways it can end that the real one cannot be made to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernlake

PACKAGE = Path(kernlake.__file__).parent


@pytest.fixture
def stand_in(tmp_path, monkeypatch, write_program):
    return lambda code: monkeypatch.setenv("KERNLAKE_BINARY", str(write_program(tmp_path / "stand-in", code)))


@pytest.mark.parametrize(
    ("packages", "program"),
    [("lib/python3/site-packages", "bin/kernlake"), ("a/target", "a/target/bin/kernlake")],
)
def test_the_binary_that_came_with_the_package_is_found(tmp_path, write_program, packages, program):
    shutil.copytree(PACKAGE, tmp_path / packages / "kernlake")
    record = tmp_path / packages / "kernlake-1.dist-info" / "RECORD"
    record.parent.mkdir()
    record.write_text("kernlake/__init__.py,,\n../../../bin/kernlake,,\n")
    write_program(tmp_path / program, "")
    other = write_program(tmp_path / "other" / "kernlake", "")
    environment = {"PYTHONPATH": str(tmp_path / packages), "PATH": str(other.parent), "KERNLAKE_BINARY": ""}
    command = [sys.executable, "-c", "import kernlake; print(kernlake.find_binary())"]
    found = subprocess.check_output(command, env=os.environ | environment, text=True)
    assert found == f"{tmp_path / program}\n"


def test_a_wrong_override_is_not_passed_over(monkeypatch):
    monkeypatch.setenv("KERNLAKE_BINARY", "./absent")
    with pytest.raises(FileNotFoundError, match=r"KERNLAKE_BINARY is './absent'"):
        kernlake.sql("SELECT 1")


def test_warnings_before_an_error_are_kept_whole(stand_in):
    said = "warning: one\n  - detail\nnotice: two\nerror: three\n  remedy\n"
    stand_in(f"sys.stderr.write({said!r}); sys.exit(3)")
    with pytest.warns(kernlake.KernlakeWarning) as warned, pytest.raises(kernlake.KernlakeError) as raised:
        kernlake.sql("SELECT 1")
    assert [str(warning.message) for warning in warned] == ["warning: one\n  - detail", "notice: two"]
    assert (raised.value.message, raised.value.exit_code) == ("three\n  remedy", 3)


@pytest.mark.parametrize(
    ("code", "message", "exit_code"),
    [
        (
            "os.write(2, b'no memory'); os.kill(os.getpid(), 9)",
            "no memory\nkernlake was killed by signal 9",
            -9,
        ),
        ("os.write(2, b'bad \\xff'); sys.exit(101)", "bad \ufffd", 101),
        ("sys.exit(1)", "kernlake exited with 1", 1),
    ],
)
def test_a_crash_is_an_error(stand_in, code, message, exit_code):
    stand_in(code)
    with pytest.raises(kernlake.KernlakeError) as raised:
        kernlake.sql("SELECT 1" + " " * 300_000)
    assert (raised.value.message, raised.value.exit_code) == (message, exit_code)
