"""Three questions about KernelBench's published timings, with a plot for each."""

import argparse
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import kernlake

COMPILE_SPEEDUPS = """
    SELECT host, level, geomean_speedup
    FROM speedup_summary
    WHERE mode = 'torch-compile-inductor' AND paired > 0
    ORDER BY avg(ln(geomean_speedup)) OVER (PARTITION BY host), host, level
"""

# Problems keep their names when their sizes change, so runs are paired by the code that was timed.
GPU_SPEEDUPS = """
    WITH eager AS (
        SELECT host, level, problem, timed_code_digest, coalesce(precision, 'fp32') AS precision, mean_ms
        FROM latest_runs
        WHERE mode = 'torch' AND status = 'passed' AND (precision IS NOT NULL OR timed_as_written)
    )
    SELECT other.host, array_agg(base.mean_ms / other.mean_ms) AS speedups
    FROM eager AS base
    JOIN eager AS other USING (level, problem, timed_code_digest, precision)
    WHERE base.host = '{baseline}' AND other.host <> base.host
    GROUP BY other.host
    ORDER BY median(base.mean_ms / other.mean_ms)
"""

DRIFT_BY_HOST = """
    SELECT host || coalesce(to_char(max(recorded_at), ' (%Y-%m)'), '') AS label,
           count(*) FILTER (WHERE tip_drift = 'none') AS unchanged,
           count(*) FILTER (WHERE tip_drift = 'code') AS code,
           count(*) FILTER (WHERE tip_drift = 'inputs') AS inputs,
           count(*) FILTER (WHERE coalesce(tip_drift, 'unknown') = 'unknown') AS not_known
    FROM latest_runs
    WHERE mode = 'torch' AND status = 'passed'
    GROUP BY host
    ORDER BY max(recorded_at), host
"""


def plot_compile_speedups(axes: Axes, dataset: str | None) -> None:
    # Most of the hosts are gone from the newest revision, and `latest` brings them back.
    rows = kernlake.sql(COMPILE_SPEEDUPS, dataset=dataset, latest=True).to_pylist()
    hosts = list(dict.fromkeys(row["host"] for row in rows))
    for level in sorted({row["level"] for row in rows}):
        of_level = [row for row in rows if row["level"] == level]
        speedups = [row["geomean_speedup"] for row in of_level]
        axes.scatter(speedups, [hosts.index(row["host"]) for row in of_level], label=level)
    axes.set_yticks(range(len(hosts)), hosts)
    axes.axvline(1, color="grey", linewidth=1)
    axes.grid(axis="y", alpha=0.3)
    axes.set(
        title="Does torch.compile pay off?",
        xlabel="Speedup over eager (geometric mean), on the modules that each host timed",
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_gpu_speedups(axes: Axes, dataset: str | None, baseline: str) -> None:
    rows = kernlake.sql(
        GPU_SPEEDUPS.format(baseline=baseline.replace("'", "''")), dataset=dataset
    ).to_pylist()
    if not rows:
        raise SystemExit(f"error: no other host timed the modules of {baseline}; choose another --baseline")
    axes.boxplot(
        [row["speedups"] for row in rows],
        tick_labels=[f"{row['host']} ({len(row['speedups'])} problems)" for row in rows],
        orientation="horizontal",
        whis=(5, 95),
        showfliers=False,
    )
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(
        title=f"How much faster than {baseline} is each host?",
        xlabel="Speedup in eager mode on identical modules (quartiles, 5th and 95th percentile)",
    )


def plot_drift(axes: Axes, dataset: str | None) -> None:
    columns = kernlake.sql(DRIFT_BY_HOST, dataset=dataset).to_pydict()
    starts = [0] * len(columns["label"])
    for column, label, color in [
        ("unchanged", "unchanged", "tab:blue"),
        ("code", "code changed", "tab:orange"),
        ("inputs", "inputs changed", "tab:red"),
        ("not_known", "not known", "lightgrey"),
    ]:
        axes.barh(columns["label"], columns[column], left=starts, label=label, color=color)
        starts = [start + runs for start, runs in zip(starts, columns[column], strict=True)]
    axes.set(title="Whose timings still hold for today's modules?", xlabel="Problems timed in eager mode")
    axes.legend(title="Since it was timed", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help="a path or URL [default: $KERNLAKE_DATASET, else ./lake]")
    parser.add_argument(
        "--baseline", default="T4_modal", help="the host to compare with [default: %(default)s]"
    )
    parser.add_argument("--to", type=Path, default="plots", help="the plots' folder [default: %(default)s]")
    arguments = parser.parse_args()

    figures = {name: Figure(figsize=(9, 5), layout="constrained") for name in ("compile", "gpus", "drift")}
    try:
        plot_compile_speedups(figures["compile"].add_subplot(), arguments.dataset)
        plot_gpu_speedups(figures["gpus"].add_subplot(), arguments.dataset, arguments.baseline)
        plot_drift(figures["drift"].add_subplot(), arguments.dataset)
    except kernlake.KernlakeError as error:
        raise SystemExit(f"error: {error}") from error
    arguments.to.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        path = arguments.to / f"{name}.png"
        figure.savefig(path, dpi=120)
        print(path)


if __name__ == "__main__":
    main()
