"""Filling a page's template, with its figures drawn into it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pdl_core import __version__
from pdl_core.phrases import count
from pdl_tasks.analysis import words
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.table import Table

_MOST_ROWS = 500
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, sections: dict[str, list[Block]], svgs: dict[str, str], **values: Any) -> str:
    """A page that extends ``base.html``. ``svgs`` holds each plot's SVG file, by the plot's name."""
    return _TEMPLATES.get_template(template).render(
        sections=sections,
        drawings={name: _inline(svg, name) for name, svg in svgs.items()},
        words=words,
        count=count,
        most_rows=_MOST_ROWS,
        version=__version__,
        **values,
    )


def leaves(blocks: Iterable[Block]) -> Iterator[Table | Plot]:
    """The tables and plots among these blocks, however they are grouped."""
    for block in blocks:
        if isinstance(block, Group):
            yield from leaves(block.blocks)
        elif not isinstance(block, str):
            yield block


def _inline(svg: str, name: str) -> Markup:
    """An SVG file as an element of the page, whose ids cannot clash with another figure's."""

    def rewrite(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", tag[0])
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{name}-", text)

    svg = re.sub(r"<title>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    return Markup(re.sub(r">\s+<", "><", re.sub(r"<[^>]+>", rewrite, svg)))  # all text in it is escaped
