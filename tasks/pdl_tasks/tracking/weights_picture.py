"""A run's anchor weights as SVG. Written as text, since Matplotlib would take longer than logging the run."""

from collections.abc import Sequence
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from pdl_core.arrays import FloatArray

WIDTH, HEIGHT = 760, 530
LEFT, RIGHT, PANEL_HEIGHT = 56, 740, 160
MOST_POINTS = 340
"""Across a panel. More rows than this share a bar, which shows their largest weight."""
BLUE, RED, GREY = "#0072b2", "#d55e00", "#555"


def weights_picture(title: str, folds: Sequence[tuple[ArrayLike, ArrayLike]]) -> str:
    """Draw which anchors count, and how far from uniform, from each fold's anchor rows and their weights."""
    rows = np.concatenate([np.asarray(anchors, dtype=int) for anchors, _ in folds])
    relative = [np.size(weights) * np.asarray(weights, dtype=float) for _, weights in folds]
    by_row = np.bincount(rows, np.concatenate(relative)) / np.maximum(np.bincount(rows), 1)
    heaviest = ", ".join(str(row) for row in np.argsort(-by_row, kind="stable")[:5] if by_row[row])
    anchors = np.mean([len(weights) for weights in relative])
    effective = np.mean([len(weights) ** 2 / (weights @ weights) for weights in relative])
    moved = np.mean([np.abs(weights - 1).mean() / 2 for weights in relative])
    figures = f"{effective:.0f} effective anchors of {anchors:.0f}; {moved:.0%} of the weight has moved from uniform"
    parts = [
        _text(LEFT, 24, title, 'font-size="16" font-weight="bold"'),
        _text(LEFT, 44, f"{figures}. 1 on the axes is the uniform weight."),
        _text(LEFT, 76, "Which anchors count: each row's mean weight over folds", 'font-weight="bold"'),
        _text(RIGHT, 76, f"Heaviest rows: {heaviest}" if moved > 1e-9 else "", 'text-anchor="end"'),
        _bars(by_row, 250),
        _axes(by_row.max(), 250, "0", "row of the dataset", str(len(by_row) - 1)),
        _text(
            LEFT,
            316,
            "How far from uniform: the weights in order, a line for each fold",
            'font-weight="bold"',
        ),
        _curves(relative, 490),
        _axes(max(map(np.max, relative)), 490, "heaviest", "anchors", "lightest"),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" '
        f'font-size="12"><rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _bars(by_row: FloatArray, base: int) -> str:
    n_bars = min(len(by_row), MOST_POINTS)
    tallest = np.maximum.reduceat(by_row, np.arange(n_bars) * len(by_row) // n_bars)
    step = (RIGHT - LEFT) / n_bars
    heights = (tallest * PANEL_HEIGHT / by_row.max()).tolist()
    path = "".join(
        f"M{LEFT + (i + 0.5) * step:.1f} {base}v-{h:.1f}" for i, h in enumerate(heights) if h >= 0.05
    )
    return f'<path d="{path}" stroke="{BLUE}" stroke-width="{0.8 * step:.1f}"/>'


def _curves(relative: list[FloatArray], base: int) -> str:
    top, lines = max(map(np.max, relative)), []
    for weights in relative:
        n = len(weights)
        places = np.unique(np.linspace(0, 1, 60) ** 2 * (n - 1) // 1).astype(int)  # closest at the steep end
        xs = (LEFT + (RIGHT - LEFT) * places / max(n - 1, 1)).astype(int).tolist()
        ys = (base - np.sort(weights)[::-1][places] * PANEL_HEIGHT / top).round().astype(int).tolist()
        lines.append(f'<path d="M{" ".join(map("{},{}".format, xs, ys))}"/>')
    return f'<g fill="none" stroke="{BLUE}" stroke-opacity=".5" stroke-width="1.5">{"".join(lines)}</g>'


def _axes(top: float, base: int, first: str, name: str, last: str) -> str:
    uniform = base - PANEL_HEIGHT / top
    ticks = {base - PANEL_HEIGHT: f"{top:.3g}", base: "0"}
    return "".join(
        [
            f'<path d="M{LEFT} {base - PANEL_HEIGHT}V{base}H{RIGHT}" fill="none" stroke="{GREY}"/>',
            f'<path d="M{LEFT} {uniform:.1f}H{RIGHT}" stroke="{RED}" stroke-dasharray="5 3"/>',
            _text(LEFT - 6, uniform + 4, "1", f'text-anchor="end" fill="{RED}"'),
            *(
                _text(LEFT - 6, y + 4, tick, 'text-anchor="end"')
                for y, tick in ticks.items()
                if abs(y - uniform) > 11
            ),
            _text(LEFT, base + 18, first),
            _text((LEFT + RIGHT) / 2, base + 18, name, 'text-anchor="middle"'),
            _text(RIGHT, base + 18, last, 'text-anchor="end"'),
        ]
    )
