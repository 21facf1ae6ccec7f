"""Draws a population's states as a triangle, with the flow between them."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from marl import replacing

# Rock, paper and scissors run anticlockwise, so a positive frequency does too.
CORNERS = np.array([[-(3**0.5) / 2, -0.5], [3**0.5 / 2, -0.5], [0, 1]])


def draw_triangle(
    path: Path, states: np.ndarray, shares: np.ndarray, drift: np.ndarray, title: str
) -> None:
    """`states` and their mean change `drift` are [S, 3] counts, and `shares` their time, [S]."""
    population = states[0].sum()
    points, spacing = states @ CORNERS / population, 3**0.5 / population
    # Most of a step is a fall toward the centre, which the way out from there balances. Only the
    # part across the radius goes round.
    across = points[:, ::-1] * [-1, 1]
    radii = np.linalg.norm(across, axis=1, keepdims=True)
    across /= np.where(radii > 1e-9, radii, np.inf)
    speeds = (drift @ CORNERS / population * across).sum(axis=1) * shares
    flow = across * speeds[:, None]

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
    if (fastest := np.abs(speeds).max()) > 1e-12:
        shown = np.abs(speeds) > fastest / 50
        axes.quiver(
            *points[shown].T,
            *flow[shown].T,
            angles="xy",
            scale_units="xy",
            scale=fastest / min(0.9 * spacing, 0.4),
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
