"""One problem's value in a timing file."""

import statistics
from typing import Any

Entry = dict[str, Any]

_LONGEST_ERROR = 4000
_LONGEST_BRIEF = 160


def summarise_trials(trials_ms: list[float]) -> Entry:
    """KernelBench's five numbers, unrounded, and the median."""
    return {
        # `mean` is exact, where a sum of floats can leave the range of equal trials.
        "mean": statistics.mean(trials_ms),
        # Of the population, as KernelBench's.
        "std": statistics.pstdev(trials_ms),
        "min": min(trials_ms),
        "max": max(trials_ms),
        "num_trials": len(trials_ms),
        "median": statistics.median(trials_ms),
    }


def failure(error: str) -> Entry:
    if len(error) > _LONGEST_ERROR:
        error = error[:_LONGEST_ERROR] + " [cut short]"
    # KernelBench's analysis reads `mean` of every entry. Half a surrogate pair would spoil the whole file.
    return {"mean": None, "error": error.encode(errors="replace").decode()}


def has_time(entry: object) -> bool:
    """Also for other scripts' entries, which may be null or text."""
    return isinstance(entry, dict) and entry.get("mean") is not None


def error_in_brief(entry: Entry) -> str:
    line: str = entry["error"].splitlines()[0]
    return line if len(line) <= _LONGEST_BRIEF else line[:_LONGEST_BRIEF] + "..."
