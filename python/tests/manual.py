"""Reads the manual's pages, and follows one as its reader would.

In a `console` block, a line that starts with `$ ` is a command. It goes on after a backslash or inside
double quotes. The lines up to the next command are what it prints, on either stream. There, a line `...`
stands for any number of lines, and `...` within a line for any text. A command must exit with 0, unless
the next one is `echo $?`. A block with `title="NAME"` is a file to save. No other block is run.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

FENCED_BLOCK = re.compile(r"^```(?P<info>[^\n]*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
TIMEOUT_SECONDS = 600

_END_OF_STEP = "\x1e"
_VARYING = {
    r"\b\d\d:\d\d(:\d\d)?\b": "<time>",
    r"\bin (\d+ min )?\d+(\.\d+)? s\b": "in <duration>",
}


@dataclass(frozen=True)
class Step:
    command: str
    shown: str = ""


@dataclass(frozen=True)
class Outcome:
    printed: str
    status: int


def read_steps(page: str) -> list[Step]:
    steps = []
    for block in FENCED_BLOCK.finditer(page):
        if title := re.search(r'title="([^"]+)"', block["info"]):
            steps.append(Step(f"printf %s {shlex.quote(block['body'])} > {shlex.quote(title[1])}"))
        elif block["info"] == "console":
            steps += _read_console(block["body"])
    return steps


def _read_console(block: str) -> list[Step]:
    before, *parts = re.split(r"^\$ ", block, flags=re.MULTILINE)
    assert not before, f"A console block starts without a command:\n{block}"
    steps = []
    for part in parts:
        command, *lines = part.splitlines()
        while command.endswith("\\") or command.count('"') % 2:
            command += "\n" + lines.pop(0)
        steps.append(Step(command, "\n".join(lines)))
    return steps


def follow(steps: list[Step], folder: Path, environment: dict[str, str]) -> None:
    """Runs the steps in one shell, and fails at the first that differs from the page."""
    outcomes = _run(steps, folder, environment)
    for index, (step, outcome) in enumerate(zip(steps, outcomes, strict=False)):
        printed = outcome.printed.replace(str(folder), "/home/you")
        report = f"$ {step.command}\nThe page shows:\n{step.shown}\nIt printed:\n{printed}"
        status_is_shown = steps[index + 1 :] and steps[index + 1].command == "echo $?"
        assert outcome.status == 0 or status_is_shown, f"{report}\nIt exited with {outcome.status}."
        assert matches(step.shown, printed), report
    assert len(outcomes) == len(steps), f"The shell ended at: {steps[len(outcomes)].command}"


def _run(steps: list[Step], folder: Path, environment: dict[str, str]) -> list[Outcome]:
    # The status is set again after it is reported, for a following `echo $?`.
    report_status = f'_status=$?; printf "{_END_OF_STEP}%d\\n" $_status; (exit $_status)'
    script = "".join(f"{step.command}\n{report_status}\n" for step in steps)
    with subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    ) as shell:
        try:
            transcript, _ = shell.communicate(timeout=TIMEOUT_SECONDS)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            raise
    reported = re.findall(f"([^{_END_OF_STEP}]*){_END_OF_STEP}(\\d+)\n", transcript)
    return [Outcome(printed, int(status)) for printed, status in reported]


def matches(shown: str, printed: str) -> bool:
    pattern = ""
    for line in _normalised(shown):
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _normalised(printed))) is not None


def _normalised(text: str) -> list[str]:
    for pattern, placeholder in _VARYING.items():
        text = re.sub(pattern, placeholder, text)
    return [line.rstrip() for line in text.splitlines()]


def broken_links(page: Path) -> list[str]:
    """The page's relative links whose file or heading does not exist."""
    prose = re.sub(r"`[^`]*`", "", _without_blocks(page))
    targets = re.findall(r"\]\(([^)\s]+)[^)]*\)", prose) + re.findall(r"(?m)^\[[^\]]+\]: +(\S+)", prose)
    broken = []
    for target in targets:
        if re.match(r"[a-z]+:", target):
            continue
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in _anchors(file)):
            broken.append(target)
    return broken


def _anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    anchors = set()
    for heading in re.findall(r"(?m)^#+ +(.+)$", _without_blocks(page)):
        text = re.sub(r"\]\([^)]*\)", "", heading)
        stem = re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-")
        anchor, repeats = stem, 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        anchors.add(anchor)
    return anchors


def _without_blocks(page: Path) -> str:
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))
