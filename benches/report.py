"""The table and the chart, from the latest run of each case."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from matplotlib.figure import Figure
from measure import Row, Usage

COLUMNS = "Work|Program|Wall (s)|CPU (s)|Peak (MiB)|Stored (MB)|Wall ratio|CPU ratio|Target|Note"


def table(rows: list[Row]) -> str:
    def cell(value: float | None, form: str, unit: str = "") -> str:
        return "" if value is None else f"{value:{form}}{unit}"

    lines = [COLUMNS.split("|"), ["---"] * 2 + ["---:"] * 7 + ["---"]]
    for index, row in enumerate(rows):
        usage = row.usage
        lines.append(
            [
                "" if index and rows[index - 1].work == row.work else row.work,
                row.program,
                cell(usage.wall, ".3g"),
                cell(usage.cpu, ".3g"),
                cell(usage.peak_mib, ".0f"),
                cell(usage.stored and usage.stored / 1e6, ".1f"),
                cell(row.speedup, ".2f", "x"),
                cell(row.cpu_ratio, ".2f", "x"),
                cell(row.target, "g", "x"),
                row.note,
            ]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def save(out: Path, case: str, rows: list[Row], order: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    kept = [asdict(replace(row, usage=replace(row.usage, stdout=""))) for row in rows]
    (out / f"{case}.json").write_text(json.dumps(kept))
    legend = "A ratio is that row's time over the time in the first row of its work.\n\n"
    (out / "results.md").write_text(legend + table(load(out, order)))


def load(out: Path, order: list[str]) -> list[Row]:
    files = [file for case in order if (file := out / f"{case}.json").exists()]
    saved = [row for file in files for row in json.loads(file.read_text())]
    return [Row(**row | {"usage": Usage(**row["usage"])}) for row in saved]


def draw(out: Path, order: list[str]) -> None:
    """One bar for each comparison that has a target."""
    rows = [row for row in load(out, order) if row.target]
    if not rows:
        return
    figure = Figure(figsize=(9, 1.2 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work}\nagainst {row.program.partition(' (')[0]}" for row in rows]
    bars = axes.barh(labels, [(row.speedup or 0) - 1 for row in rows], left=1, color="#7fb2d6")
    axes.bar_label(bars, [f"{row.speedup:.2f}x" for row in rows], padding=4)
    axes.plot([row.target or 0 for row in rows], labels, "k|", markersize=18, label="target")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter("")
    axes.tick_params("y", labelsize=8)
    axes.invert_yaxis()
    axes.set_xlabel("Speed of fits2zarr relative to the other program (wall clock)")
    axes.legend()
    figure.savefig(out / "results.png", dpi=110)
