"""The guides work word for word, and the manual's links lead somewhere. See manual.py for the notation."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from manual import broken_links, follow, matches, read_steps

REPOSITORY = Path(__file__).resolve().parents[2]
DOCS = REPOSITORY / "docs"
GUIDES = [REPOSITORY / "README.md", DOCS / "getting-started.md", *sorted(DOCS.glob("guides/*.md"))]
KERNELBENCH_URL = "https://github.com/ScalingIntelligence/KernelBench"


def given_path(variable: str, config: pytest.Config) -> Path:
    """Links are kept, since a virtual environment's Python is one."""
    path = config.invocation_params.dir / os.environ[variable]
    assert path.exists(), f"{variable} names {path}, which does not exist."
    return path


def new_user(home: Path, programs: list[Path], clone: Path) -> dict[str, str]:
    """An environment with none of the caller's settings, in which git can reach only local folders."""
    git_settings = {
        f"url.{clone}.insteadOf": KERNELBENCH_URL,
        "user.name": "Reader",
        "user.email": "reader@example.org",
    }
    environment = {
        "HOME": str(home),
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
        "KERNLAKE_REPO": str(REPOSITORY),
        "PYTHONDONTWRITEBYTECODE": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_COUNT": str(len(git_settings)),
    }
    for index, (key, value) in enumerate(git_settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment


def install_beside_torch(installed: Path, torch_python: Path, folder: Path) -> Path:
    """Gives a folder whose `python` has PyTorch and the installed package."""
    find_package = "import kernlake; print(kernlake.__path__[0])"
    package = subprocess.check_output([installed / "python", "-I", "-c", find_package], text=True).strip()
    # Only the package, since the others beside it may be built for another Python.
    shutil.copytree(package, folder / "packages" / "kernlake")
    python = folder / "python"
    packages = shlex.quote(str(folder / "packages"))
    python.write_text(f'#!/bin/sh\nPYTHONPATH={packages} exec {shlex.quote(str(torch_python))} "$@"\n')
    python.chmod(0o755)
    return folder


@pytest.mark.guides
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_works_word_for_word(page, tmp_path, pytestconfig):
    steps = read_steps(page.read_text(encoding="utf-8"))
    commands = "\n".join(step.command for step in steps)
    assert any(step.command.startswith("kernlake ") and step.shown.strip(".\n") for step in steps)
    assert not re.search(r"github:|://", commands.replace(f"git clone -q {KERNELBENCH_URL}", "")), (
        "A guide's commands must not need the network."
    )

    installed = given_path("KERNLAKE_GUIDES_PATH", pytestconfig)
    assert (installed / "kernlake").is_file()
    programs = [installed]
    if "python -m kernlake.measure" in commands:
        torch_python = given_path("KERNLAKE_TORCH_PYTHON", pytestconfig)
        programs.insert(0, install_beside_torch(installed, torch_python, tmp_path / "torch"))
    home, folder = tmp_path / "home", tmp_path / "empty"
    home.mkdir()
    folder.mkdir()

    follow(steps, folder, new_user(home, programs, given_path("KERNELBENCH_CLONE", pytestconfig)))


def test_every_link_in_the_manual_resolves():
    pages = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
    assert [f"{page.relative_to(REPOSITORY)}: {link}" for page in pages for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    (tmp_path / "b.md").write_text("# The `run` command\n\n## Why?\n\n## Why?\n\n```sh\n# comment\n```\n")
    page = tmp_path / "a.md"
    page.write_text(
        "# Top\n[1](b.md) [`2`](b.md#the-run-command) [3](b.md#why-1) [4](#top) [5](https://example.org)\n"
        "`[6](code.md)` [7](c.md) [8](b.md#comment) [9](#why) ![10](c.png)\n"
    )
    assert broken_links(page) == ["c.md", "b.md#comment", "#why", "c.png"]


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a\n...\nd", "a\nb\nc\nd\n", True),
        ("a ... d", "a b c d\n", True),
        ("At 03:17:00, in 0.5 s.", "At 14:02:59, in 12.1 s.\n", True),
        ("a ... d", "a b\nc d\n", False),
        ("...\nb\na", "a\nb\n", False),
        ("a", "a\nb\n", False),
        ("", "warning\n", False),
        ("1.17 ms", "1.18 ms\n", False),
    ],
)
def test_output_may_differ_only_where_the_page_allows(shown, printed, expected):
    assert matches(shown, printed) == expected


def follow_console(console: str, folder: Path) -> None:
    page = f"```toml title=\"a.toml\"\nname = 'a'\n```\n\n```sh\nexit 1\n```\n\n```console\n{console}\n```\n"
    follow(read_steps(page), folder, {"PATH": os.environ["PATH"]})


def test_a_page_is_followed_in_one_shell(tmp_path):
    follow_console(
        "$ cat a.toml\nname = 'a'\n$ x=\"1\n2\"\n$ echo \\\n  $x >&2\n1 2\n$ (exit 3)\n$ echo $?\n3", tmp_path
    )


@pytest.mark.parametrize(
    ("console", "complaint"),
    [
        ("$ echo a\nb", "It printed:\na"),
        ("$ false\n$ true", "It exited with 1"),
        ("$ false\n$ echo $?\n3", "It printed:\n1"),
        ("$ exit 0\n$ true", "The shell ended at: exit 0"),
    ],
)
def test_a_page_that_is_wrong_fails(console, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow_console(console, tmp_path)
