"""Draws a population's states as a triangle, with the flow between them."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from marl import replacing
from marl_plugins.rps.flow import CORNERS, Flow


def draw_triangle(path: Path, flow: Flow, title: str) -> None:
    population, points, shares = flow.population, flow.points, flow.shares
    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.fill(*CORNERS.T, facecolor="none", edgecolor="0.7", zorder=0)
    dots = axes.scatter(
        points[:, 0],
        points[:, 1],
        c=100 * shares,
        s=min(150 / population, 36) ** 2,
        cmap="YlOrBr",
        vmin=0,
        vmax=130 * shares.max(),
        edgecolors="0.7",
        linewidths=3 / max(population, 6),
    )
    if (shown := flow.arrows.any(axis=1)).any():
        axes.quiver(
            *points[shown].T,
            *flow.arrows[shown].T,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.006 * min(1, 12 / population) ** 0.5,
            pivot="middle",
            color="#12355b",
        )
    for name, corner in zip(("rock", "paper", "scissors"), CORNERS, strict=True):
        axes.text(corner[0], corner[1] + np.copysign(0.14, corner[1]), f"all {name}", ha="center")
    axes.text(0, -0.8, "Arrows: net flow around the centre", ha="center", color="#12355b")
    axes.set(aspect="equal", xlim=(-1.05, 1.05), ylim=(-0.85, 1.25), title=title)
    axes.axis("off")
    figure.colorbar(dots, shrink=0.6, label="Rounds in this state (%)")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130, format=path.suffix[1:].lower())
