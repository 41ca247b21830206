"""What the commands' functions tell the binary, and what they make of its answer. A stand-in plays it."""

import logging
import os
import pickle
import subprocess
import sys
from datetime import date, datetime, timezone
from pathlib import Path

import pytest

import kernlake


@pytest.fixture
def echo(tmp_path, monkeypatch, write_program):
    program = write_program(tmp_path / "echo", "import json; print(json.dumps(sys.argv[1:]))")
    monkeypatch.setenv("KERNLAKE_BINARY", str(program))


@pytest.fixture
def answer(tmp_path, monkeypatch, write_program):
    def answer(printed, said, exit_code):
        code = f"sys.stdout.write({printed!r}); sys.stderr.write({said!r}); sys.exit({exit_code})"
        monkeypatch.setenv("KERNLAKE_BINARY", str(write_program(tmp_path / "answer", code)))

    return answer


@pytest.mark.parametrize(
    ("value", "flags"),
    [
        (0.1, ["--a-b=0.1"]),
        (0, ["--a-b=0"]),
        (1, ["--a-b=1"]),
        ("", ["--a-b="]),
        ("-x_y z=é", ["--a-b=-x_y z=é"]),
        (True, ["--a-b"]),
        (False, []),
        (None, []),
        ([], []),
        (["x", Path("y")], ["--a-b=x", "--a-b=y"]),
        (range(1, 3), ["--a-b=1", "--a-b=2"]),
        (Path("x/y"), ["--a-b=x/y"]),
        (date(2026, 3, 5), ["--a-b=2026-03-05"]),
        (datetime(2026, 3, 5, 8, tzinfo=timezone.utc), ["--a-b=2026-03-05T08:00:00+00:00"]),
    ],
    ids=repr,
)
def test_a_keyword_becomes_flags(echo, value, flags):
    assert kernlake.log(a_b=value) == ["log", *flags, "--json", "--"]


def test_operands_follow_every_flag(echo):
    assert kernlake.check("-a", Path("b"), rev="c") == ["check", "--rev=c", "--json", "--", "-a", "b"]
    assert kernlake.run("-a") == ["run", "--source=-a", "--json", "--"]
    assert kernlake.run(pipeline="-a") == ["run", "--json", "--", "-a"]


def test_the_new_revision_is_not_taken_for_the_old(echo):
    assert kernlake.diff(new="b", old="a") == ["diff", "--json", "--", "a", "b"]
    with pytest.raises(TypeError, match="old revision"):
        kernlake.diff(new="b")


def test_progress_is_logged_and_is_no_warning(answer, caplog):
    said = "lab: reading\nwarning: one\n  - detail\nlab: ranking\nerror: passed over\n  remedy"
    answer("{}", said + "\n", 0)
    with caplog.at_level(logging.INFO, "kernlake"), pytest.warns(kernlake.KernlakeWarning) as warned:
        assert kernlake.run("lab") == {}
    messages = [str(warning.message) for warning in warned]
    assert messages == ["warning: one\n  - detail", "error: passed over\n  remedy"]
    assert caplog.messages == [said]


@pytest.mark.parametrize(
    ("printed", "said", "exit_code", "message", "result"),
    [
        ('{"a": 1}', "lab: reading\nerror: one\nerror: two\n", 1, "one\ntwo", {"a": 1}),
        ("", "lab: reading\nfailed: it does not hold\n", 3, "it does not hold", None),
        ('{"a"', "", 1, "kernlake exited with 1", None),
        ("Usage:", "", 0, "kernlake log printed no JSON", None),
        (
            "",
            "lab: reading\nthread 'a' panicked:\nwhy\nerror: fault\n",
            1,
            "thread 'a' panicked:\nwhy\nfault",
            None,
        ),
    ],
)
def test_an_error_has_what_was_printed(answer, printed, said, exit_code, message, result):
    answer(printed, said, exit_code)
    with pytest.raises(kernlake.KernlakeError) as raised:
        kernlake.log()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.message, copy.exit_code, copy.result) == (message, exit_code, result)


def test_a_command_does_not_import_pyarrow(echo):
    code = "import sys, kernlake; kernlake.run('lab'); print('pyarrow' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(Path(kernlake.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "False\n"
