"""A figure as SVG, PDF or PNG. The same figure gives the same bytes."""

import html
import io
import re
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pdl_tasks.report.figures.style import label

_TIPS: WeakKeyDictionary[Line2D, list[str]] = WeakKeyDictionary()
_UNDATED = {"pdf": {"CreationDate": None, "Creator": None, "Producer": None}, "png": {"Software": None}}


def add_tips(marks: Line2D, texts: Iterable[str]) -> None:
    """In SVG, show a text when the pointer rests on each of these marks, which must all lie inside the axes."""
    _TIPS[marks] = [label(text, 200) for text in texts]


def to_svg(figure: Figure, title: str, description: str) -> str:
    """The figure as an SVG file that carries its own title and description."""
    tipped = [line for axes in figure.axes for line in axes.lines if _TIPS.get(line)]
    for index, line in enumerate(tipped):
        line.set_gid(f"tips_{index}")
    text = io.StringIO()
    metadata = {
        "Title": label(title, 500),
        "Description": label(description, 5000),
        "Date": None,
        "Creator": None,
    }
    figure.savefig(text, format="svg", metadata=metadata)
    figure.set_layout_engine("none")  # the other forms keep this layout, and save the time
    svg = text.getvalue()
    for index, line in enumerate(tipped):
        head, start, rest = svg.partition(f'<g id="tips_{index}">')
        svg = head + start + _with_titles(rest, _TIPS[line])
    return svg


def to_bytes(figure: Figure, form: str) -> bytes:
    """The figure as ``pdf`` or ``png``."""
    content = io.BytesIO()
    figure.savefig(content, format=form, dpi=150, metadata=_UNDATED[form])
    return content.getvalue()


def _with_titles(svg: str, tips: list[str]) -> str:
    texts = map(html.escape, tips)
    return re.sub(
        r"(<use [^>]*)/>", lambda use: f"{use[1]}><title>{next(texts)}</title></use>", svg, count=len(tips)
    )
