"""How often `kernlake check` calls a quiet night slower, and how often it catches a real slowdown.

usage: check_rates.py KERNLAKE MAKE_NIGHTS [SEEDS]

MAKE_NIGHTS is the generator of a fleet's nights that docs/reference/statistics.md describes. Each night
of its two hosts is checked against the nights before it: as it is, and with a third of its problems 25%
slower.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

NIGHTS, FIRST_CHECKED = 70, 8
# So many nights after a planted step, the dataset may not have its new level yet, and a night is not quiet.
SETTLING = 4
KINDS = {"node000": "dedicated", "node001": "rented"}


def call(*command):
    return subprocess.run(command, check=False, capture_output=True, text=True).stdout


def slow_down(folder):
    for path in folder.glob("*.json"):
        timings = json.loads(path.read_text())
        for problem, entry in timings["level1"].items():
            if entry and "Conv2d" in problem:
                entry.update({key: entry[key] * 1.25 for key in ("mean", "std", "min", "max")})
        path.write_text(json.dumps(timings))


def slower(answer):
    problems = (problem for mode in answer["hosts"] for problem in mode["problems"])
    return [problem["problem"] for problem in problems if problem["verdict"] == "slower"]


def check_fleet(kernlake, folder, tallies):
    lake, clone = f"--dataset={folder}/lake", folder / "clone"
    call("git", "clone", folder / "repo", clone)
    with (folder / "truth.tsv").open() as truth:
        steps = {(row["host"], int(row["night"])) for row in csv.DictReader(truth, delimiter="\t")}
    commits = call("git", "-C", clone, "rev-list", "--reverse", "HEAD").split()
    for night in range(FIRST_CHECKED, NIGHTS):
        call(kernlake, "run", lake, f"--source=git:{folder}/repo", f"--rev={commits[night - 1]}")
        call("git", "-C", clone, "checkout", "--force", commits[night])
        for host, kind in KINDS.items():
            timings = clone / "results/timing" / host
            is_quiet = all((host, night - back) not in steps for back in range(SETTLING))
            printed = call(kernlake, "check", lake, timings, "--json") if is_quiet else ""
            # A host that skipped the night has nothing to check.
            if not printed:
                continue
            answer = json.loads(printed)
            if any(mode["is_slow_all_over"] for mode in answer["hosts"]):
                tallies[kind]["named as slow all over"] += 1
                continue
            tallies[kind]["quiet nights"] += 1
            tallies[kind]["called slower"] += bool(slower(answer))
            slow_down(timings)
            answer = json.loads(call(kernlake, "check", lake, timings, "--json"))
            named = sum("Conv2d" in problem for problem in slower(answer))
            tallies[kind]["caught"] += named > 0
            tallies[kind]["slowed problems named"] += named
            problems = (problem["problem"] for mode in answer["hosts"] for problem in mode["problems"])
            tallies[kind]["slowed problems"] += sum("Conv2d" in problem for problem in problems)


def main(kernlake, make_nights, seeds="4"):
    tallies = {kind: Counter() for kind in KINDS.values()}
    for seed in range(1, int(seeds) + 1):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, make_nights, folder, "2", str(NIGHTS), str(seed), "250"], check=True
            )
            check_fleet(kernlake, Path(folder), tallies)
    for kind, tally in tallies.items():
        print(kind, dict(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
