"""Line charts as inline SVG. No text of a user's ever goes into one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_COLOURS = {"blue": "#2563b0", "red": "#c23b32", "green": "#23815a", "grey": "#6b7480"}
_STYLE: Any = {
    "svg.fonttype": "none",  # real text, in the page's font
    "svg.hashsalt": "report",  # the same input gives the same page
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#c5cbd3",
    "axes.labelcolor": "#505a66",
    "axes.labelpad": 8,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e8ebef",
    "xtick.color": "#c5cbd3",
    "xtick.labelcolor": "#505a66",
    "ytick.labelcolor": "#505a66",
    "ytick.left": False,
}
_MOST_DOTS = 25


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    dashed: bool = False
    shaded_to: Sequence[float] = ()  # the other edge of a band


def chart(lines: Sequence[Line], x_label: str, x_kind: str) -> Markup:
    """Shares against x, which is a "rank", a "share" or a "risk". The page draws the legend."""
    with matplotlib.rc_context({**matplotlib.rcParamsDefault, **_STYLE, "backend": "svg"}):
        figure = Figure(figsize=(5.6, 3))
        axes = figure.add_axes((0.1, 0.17, 0.855, 0.8))  # a layout engine would double the time
        for line in lines:
            axes.plot(
                line.x,
                line.y,
                "--" if line.dashed else "o-" if len(line.x) <= _MOST_DOTS else "-",
                color=_COLOURS[line.colour],
                linewidth=1.2 if line.dashed else 2,
                markersize=4,
                clip_on=False,
                zorder=3,
            )
            if line.shaded_to:
                axes.fill_between(line.x, line.y, line.shaded_to, color="#e8ebef")
        highest = max(y for line in lines for y in line.y)
        axes.set(xlabel=x_label, ylim=(0, min(1, max(0.05, 1.15 * highest))))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if x_kind == "rank":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        else:
            axes.set_xlim(0, 1)
        if x_kind == "share":
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        svg = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", transparent=True, metadata=no_metadata)
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])
