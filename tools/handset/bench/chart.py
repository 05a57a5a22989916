"""A report as an SVG chart."""

from pathlib import Path

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handset.bench import table
from handset.bench.model import Plan
from handset.bench.report import Report, Row

_PAPER_MARKERS = "Dxo+s^"
_BAND = 0.8  # of a row's height, shared by its bars


def write(plan: Plan, report: Report, path: Path) -> None:
    # Text stays text, and identifiers are fixed: a small file, and the same for the same report.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "handset", "font.size": 8}):
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        figure.suptitle(table.heading(report))
        (plan.draw or draw_bars)(report, figure)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


def draw_bars(report: Report, figure: Figure) -> None:
    """One panel for each kind of axis, with a bar a subject and a marker a paper."""
    panels: dict[str, list[Row]] = {}
    for row in report.rows:
        if row.cells:
            panels.setdefault(_axis_label(row, report.subjects[0]), []).append(row)
    if not panels:
        return
    heights = [0.7 + sum(0.08 + 0.1 * len(_bars(r)) for r in rows) for rows in panels.values()]
    figure.set_figheight(0.6 + sum(heights))
    grid = figure.add_gridspec(len(panels), height_ratios=heights)
    legend: dict[str, Artist] = {}
    for place, (label, rows) in enumerate(panels.items()):
        axes = figure.add_subplot(grid[place])
        _draw_panel(axes, report, rows)
        axes.set_xlabel(label)
        handles, names = axes.get_legend_handles_labels()
        legend.update(zip(names, handles, strict=True))
    figure.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False
    )


def _bars(row: Row) -> dict[str, float]:
    """The changes against the baseline or, where there are none, the values themselves."""
    changes = {name: cell.change for name, cell in row.cells.items() if cell.change is not None}
    return changes or {name: cell.value for name, cell in row.cells.items()}


def _is_compared(row: Row) -> bool:
    return any(cell.change is not None for cell in row.cells.values())


def _axis_label(row: Row, baseline: str) -> str:
    if not _is_compared(row):
        return row.metric.unit
    return {
        "overhead": f"overhead against {baseline}, %",
        "ratio": f"cost as a multiple of {baseline}'s",
        "difference": f"{row.metric.unit} more than {baseline}",
    }[row.metric.compare]


def _draw_panel(axes: Axes, report: Report, rows: list[Row]) -> None:
    bars = [_bars(row) for row in rows]
    subjects = [name for name in report.subjects if any(name in each for each in bars)]
    thickness = _BAND / len(subjects)
    for place, name in enumerate(subjects):
        offset = (place + 0.5) * thickness - _BAND / 2
        points = [(y + offset, each[name]) for y, each in enumerate(bars) if name in each]
        ys, widths = zip(*points, strict=True)
        axes.barh(ys, widths, thickness, label=name, color=f"C{report.subjects.index(name)}")

    for place, paper in enumerate(table.paper_columns(report.rows)):
        marks = [
            (row.metric.papers[paper], y)
            for y, row in enumerate(rows)
            if paper in row.metric.papers and (_is_compared(row) or row.metric.compare == "none")
        ]
        if marks:
            marker = _PAPER_MARKERS[place % len(_PAPER_MARKERS)]
            axes.plot(*zip(*marks, strict=True), f"k{marker}", ms=4, mfc="none", label=paper)

    axes.set_yticks(range(len(rows)), [row.metric.name for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.grid(axis="x", linewidth=0.3)
    axes.set_axisbelow(True)
