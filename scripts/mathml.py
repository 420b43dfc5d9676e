"""An MkDocs hook that turns the manual's equations into MathML, so that the site needs no script."""

import html
import re
from typing import Any

from latex2mathml.converter import convert

EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_page_content(content: str, **_: Any) -> str:
    return EQUATION.sub(
        lambda match: convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline"),
        content,
    )
