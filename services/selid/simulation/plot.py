"""Labels spent against what they bought."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from selid.errors import SelidError
from selid.simulation.replay import Measure


def plot(measures: Sequence[Measure], max_miss_rate: float, path: Path) -> None:
    figure = Figure(figsize=(11, 3.1), dpi=120, layout="constrained")
    panels = (
        (
            "F1 at score 0.5",
            [math.nan if measure.f1 is None else measure.f1 for measure in measures],
            "#2563eb",
        ),
        ("False positives closed", [measure.false_positives_closed for measure in measures], "#059669"),
        ("Attacks closed", [measure.attacks_closed for measure in measures], "#dc2626"),
    )
    quality, closed, missed = figure.subplots(1, 3)
    for axes, (title, values, colour) in zip((quality, closed, missed), panels, strict=True):
        axes.plot([measure.labels for measure in measures], values, "o-", color=colour, markersize=3.5)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlabel("labels spent")
        axes.set_xlim(left=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    closed.set_ylim(0, 1)
    missed.axhline(max_miss_rate, color="grey", linestyle="--", linewidth=1, label="max_miss_rate")
    missed.set_ylim(0, 1.5 * max(max_miss_rate, *panels[2][1]))
    missed.legend(frameon=False)
    closed.yaxis.set_major_formatter(PercentFormatter(1, 0))
    missed.yaxis.set_major_formatter(PercentFormatter(1, 1))
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise SelidError(f"cannot write the plot to {path}: {error}") from None
