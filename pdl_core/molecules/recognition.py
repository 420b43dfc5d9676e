"""Telling a column of SMILES from other text, without RDKit, so that its absence can be named."""

import re
from collections import Counter
from collections.abc import Collection

import pandas as pd

MIN_DISTINCT = 8
"""With fewer molecules, a column without the word in its name is an ordinary category."""

_MARK = "smiles"
_ATOM = r"\[[^\[\]\s]+\]|Br|Cl|[BCNOPSFIbcnops]"
_TOKEN = re.compile(rf"(?P<atom>{_ATOM})|(?P<ring>%\d\d|\d)|(?P<bond>[()=#/\\])|[-.:]")


def molecule_column(texts: pd.Series) -> pd.Series:
    """The texts as categories that are known to be molecules. Other categories are taken to be nominal."""
    categories = pd.Index(sorted(set(texts.dropna()) - {""}), dtype=str, name=_MARK)
    values = pd.Categorical.from_codes(categories.get_indexer(texts), categories)
    return pd.Series(values, texts.index, name=texts.name)


def is_molecule_column(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.name == _MARK


def looks_like_smiles(name: str, texts: Collection[str]) -> bool:
    """Whether the distinct, non-empty ``texts`` of the column ``name`` are mostly molecules.

    At least 8, and 80%, must be SMILES. Codes such as ``CO``, ``S11`` and ``BCC`` obey the grammar too, so 30%
    of those must also show a ring, a branch or a double bond. With "smiles" in the name, a majority is enough.
    """
    kinds = Counter(map(_kind, list(texts)[:200]))
    n_valid = kinds.total() - kinds["other"]
    if "smiles" in name.lower():
        return n_valid > kinds["other"]
    return n_valid >= max(MIN_DISTINCT, 0.8 * kinds.total()) and kinds["structure"] >= 0.3 * n_valid


def is_structure(text: str) -> bool:
    """Whether a text is a SMILES of four or more atoms with a ring, a branch or a multiple bond."""
    return _kind(text) == "structure"


def _kind(text: str) -> str:
    tokens = list(_TOKEN.finditer(text))
    rings = Counter(token[0] for token in tokens if token["ring"])
    if (
        not tokens
        or not tokens[0]["atom"]
        or sum(len(token[0]) for token in tokens) != len(text)
        or text.count("(") != text.count(")")
        or any(uses % 2 for uses in rings.values())
    ):
        return "other"
    atoms = [token[0] for token in tokens if token["atom"]]
    shaped = rings or any(token["bond"] for token in tokens)
    return "structure" if shaped and len(atoms) >= 4 and {"C", "c"} & set(atoms) else "chain"
