"""The look that all figures share."""

import itertools
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

INK, GREY, FAINT, BLUE, ORANGE = "#1c2430", "#7b8594", "#e3e7ed", "#1f63b5", "#c8590f"
SERIES = (BLUE, ORANGE, "#12876f", "#9a4bb0", "#b08a00", "#3fa7d6", "#c2386b", GREY)
FONT_SIZE = 9
_LONGEST_LABEL = 48
_WORD = re.compile(r"(?=.)[A-Z]*[^A-Z\s,()_]*[\s,()_]*", re.DOTALL)
_STYLE = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a name such as $x$ is no formula
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "pdlab",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}
_LOCK = threading.RLock()


@contextmanager
def report_style() -> Iterator[None]:
    """Draw in the report's style. Matplotlib's settings are global, so threads take turns."""
    with _LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the viewer's fonts draw the text
        yield


def panels(
    n: int, columns: int, size: tuple[float, float], margin: tuple[float, float], **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of ``n`` panels of ``size`` inches each, plus ``margin`` inches for what they share."""
    columns = min(n, columns)
    rows = -(-n // columns)
    figure = Figure(figsize=(columns * size[0] + margin[0], rows * size[1] + margin[1]), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in axes[n:]:
        unused.remove()
    return figure, axes[:n]


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A name on one line, shortened in the middle if it is long. For several in one figure, use ``labels``."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def labels(names: Iterable[str], longest: int = _LONGEST_LABEL) -> dict[str, str]:
    """Each name's ``label``, with no two alike. Long names that start alike first lose the words that they share.

    Examples
    --------
    >>> list(labels([f"mean reactor {end} temperature in the last hour" for end in ("inlet", "outlet")], 26).values())
    ['mean reactor inlet …hour', 'mean reactor outlet …hour']
    """
    split = {name: _WORD.findall(name) or [""] for name in names}
    shared: dict[str, set[str]] = {}
    for parts in split.values():
        shared[parts[0]] = shared.get(parts[0], set(parts)) & set(parts)
    found: dict[str, str] = {}
    for name, parts in split.items():
        text, common = name, shared[parts[0]]
        for index in (*range(len(parts) - 2, 0, -1), -1, 0) if set(parts) != common else ():
            if len(text) > longest and parts[index] in common:
                parts[index] = "…"
                text = re.sub("…+", "…", "".join(parts))
        text = label(text, longest)
        numbered = (f"{text} ({n})" for n in itertools.count(2))
        found[name] = next(one for one in itertools.chain([text], numbered) if one not in found.values())
    return found


def inches(texts: list[str]) -> float:
    """The width of the widest text, with a little room for the viewer's rendering of it."""
    font = FontProperties(size=FONT_SIZE)
    return max(text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts) / 68


def scale_axis(axis: Axis, low: float, high: float, percent: bool = False, log_from: float = 30) -> bool:
    """Give an axis a few plain ticks, on a log scale if ``high / low`` passes ``log_from``; say if it does."""
    is_log = bool(low > 0 and high > log_from * low)
    if is_log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 200 * low else (1,), numticks=6))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    factor, unit = (100, "%") if percent else (1, "")
    form = ",.11g" if max(abs(low), abs(high)) >= 10_000 else ".11g"  # a year has no comma
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{factor * x:{form}}{unit}".replace("-", "−")))
    return is_log
