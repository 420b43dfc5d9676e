"""Which spellings in a column of categories are one level."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from pdl_core.data.reading import units
from pdl_core.data.reading.labels import label_key
from pdl_core.molecules.recognition import is_structure

_ELEMENT = re.compile(
    "A[cglmrstu]|B[aeir]|C[adelorsu]|Dy|E[ru]|F[er]|G[ade]|H[efgo]|I[nr]|Kr|L[aiu]|M[gno]|N[abdeio]|Os"
    "|P[abdmortu]|R[abehnu]|S[bceimnr]|T[abcehilm]|Xe|Yb|Z[nr]"
)
# Without I, U and nobelium, so that NI, CU and No are no second compound beside Ni, Cu and NO.
_FORMULA = re.compile(rf"(?:(?!No)(?:{_ELEMENT.pattern})|[HCNOFS]|[0-9()+-])+")
_CODE = re.compile(r"(?i)\W*(?:[^\W\d_]\W*){1,2}|(?:([a-z])\1)+")


def aliases(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each lesser spelling of a level to its most frequent one. ``counts`` holds each spelling's rows.

    Spellings are one level if they differ only in spaces, Unicode form or letter case. Case counts where both
    spellings are real: two `different_symbols`, or two codes, of which the rarer has at least 3 rows and a
    fifth as many as the other. A code is one or two letters and no chemical element, or a genotype such as AaBb.

    Examples
    --------
    >>> aliases({"Pd": 9, "pd": 9, "Co": 5, "CO": 1, "dry ice": 2, "Dryice": 1, "AA": 8, "Aa": 4})
    {'pd': 'Pd', 'Dryice': 'dry ice'}
    """
    groups: dict[str, list[str]] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups.setdefault(_unspaced(text).casefold(), []).append(text)
    found = {}
    for spellings in (group for group in groups.values() if len(group) > 1):
        forms = Counter[str]()
        for text in spellings:
            forms[_unspaced(text)] += counts[text]
        case_counts = any(_are_both_real(*pair, forms) for pair in combinations(forms, 2))
        first: dict[str, str] = {}
        for text in spellings:
            if (level := first.setdefault(_unspaced(text) if case_counts else "", text)) != text:
                found[text] = level
    return found


def different_symbols(one: str, other: str) -> bool:
    """Whether letter case alone makes two formulas (Co, CO), two units (mM, mm) or two SMILES of these."""
    pair = _unspaced(one), _unspaced(other)
    if pair[0] == pair[1] or pair[0].casefold() != pair[1].casefold():
        return False
    suffixes = [text.lstrip("0123456789.,") for text in pair]
    are_units = all(len(unit) > 1 and units.is_known(unit) for unit in suffixes)
    return (
        (are_units and units.ratio(*suffixes) != 1)
        or all(map(_FORMULA.fullmatch, pair))
        or all(map(is_structure, pair))
    )


def level_key(text: str) -> str:
    """`label_key` without spaces. A new cell is matched to a training level by it."""
    return label_key(_unspaced(text))


def _are_both_real(one: str, other: str, counts: Mapping[str, int]) -> bool:
    if different_symbols(one, other):
        return True
    rarer, commoner = sorted([counts[one], counts[other]])
    is_code = bool(_CODE.fullmatch(one)) and not any(map(_ELEMENT.fullmatch, counts))
    return is_code and rarer >= max(3, commoner / 5)


def _unspaced(text: str) -> str:
    """A space between two digits stays: 1 1/2 is not 11/2."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(unicodedata.normalize("NFKC", text).split()))
