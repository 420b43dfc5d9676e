"""The specification of a dataset: its source, the roles of its columns, and how to read it."""

import codecs
import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from pdl_core.csv_text import unguarded
from pdl_core.errors import InputError, unknown_name

OPTION_MARK = "::"
MAX_GENERATED_ROWS = 5_000_000


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left at None is worked out from the file.

    Attributes
    ----------
    delimiter
        One character, ``"tab"`` or ``"space"`` (any run of blanks).
    decimal
        The decimal mark. The other of the two may then separate thousands.
    encoding
        A Python codec's name.
    header
        The line that holds the column names, counted from 1; 0 if there is none.
    sheet
        The worksheet's name.
    date_order
        How to read a date such as 01/02/2024.
    missing
        Further spellings of a missing value, such as -999.
    nominal
        Columns that hold categories, even where these look like numbers or dates.
    drop
        Columns to leave out.
    limits
        How to read a detection limit such as <0.05: as its ``"value"``, or as ``"half"`` of it.
    skip
        Lines to leave out, such as ``26``, ``"30-40"`` or ``"51-"``. With ``"none"`` among them, nothing is
        left out for looking like a summary or a note.
    smiles
        Columns that hold molecules.
    """

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str | float, ...] = ()
    nominal: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    limits: Literal["value", "half"] | None = None
    skip: tuple[str | int, ...] = ()
    smiles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for option in fields(self):
            if option.default == ():
                value = getattr(self, option.name)
                values = (value,) if isinstance(value, str | int | float) else tuple(value)
                object.__setattr__(self, option.name, values)
        if self.delimiter not in (None, "tab", "space") and (
            len(self.delimiter or "") != 1 or self.delimiter in ('"', "\n", "\r")
        ):
            raise InputError(f"delimiter must be one character, 'tab' or 'space', not {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"date_order must be dmy, mdy or ymd, not {self.date_order!r}")
        if self.limits not in (None, "value", "half"):
            raise InputError(f"limits must be value or half, not {self.limits!r}")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError(f"header must be a line number, or 0 for no header, not {self.header!r}")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"unknown encoding {self.encoding!r}") from None
        for item in self.skip:
            if not re.fullmatch("none|[0-9]{1,9}(-[0-9]{0,9})?", str(item)):
                raise InputError(f"skip takes lines such as 26, 30-40 or 51-, or none, not {item!r}")

    @property
    def finds_extras(self) -> bool:
        """Whether summaries and notes are looked for."""
        return "none" not in self.skip

    @property
    def named_target(self) -> str | None:
        """The target's name, where these options are part of a `DataSpec`. It helps to find sheet and header."""
        return self.target if isinstance(self, DataSpec) else None

    def skipped(self, lines: Iterable[int]) -> list[int]:
        """Those of ``lines`` that ``skip`` names."""
        parts = [str(item).partition("-") for item in self.skip if item != "none"]
        spans = [(int(first), float(last or "inf") if dash else int(first)) for first, dash, last in parts]
        return [line for first, last in spans for line in lines if first <= line <= last]


@dataclass(frozen=True)
class DataSpec(ReadOptions):
    """One dataset, or a folder or suite of them. It also takes every option of `ReadOptions`.

    Attributes
    ----------
    source
        A file, a folder, ``openml:ID``, ``task:ID``, ``pmlb:NAME``, ``feynman:NAME``, ``bundled:NAME``,
        ``dnnr:NAME``, ``friedman1`` or ``suite:NAME``. Options may follow it: ``a.csv::decimal=,::drop=b,c``.
    target
        The column to predict, in any letter case, or ``"last"``. By default the source's own target,
        or the column called ``target``.
    name
        The dataset's name in results; for a folder or suite, a prefix to each name.
    ordinal
        Columns of ordered levels, each with its levels from lowest to highest.
    keep
        Columns to use as they are: although they look like ids or free text, or give the group or the time,
        and with every spelling as a level of its own.
    group
        A column, or several, whose equal values mark rows that must stay in one fold.
    split
        A column that says train, test or validation in each row, or that labels the folds. Never a feature.
    time
        A column of dates or numbers: each fold then trains on earlier rows and tests on later ones.
    scaffold
        A column of SMILES: molecules with one Bemis-Murcko scaffold are then a group. It stays a feature.
    rows, seed
        The size and seed of generated data; for other data, of a random sample of the rows.
    noise
        Standard deviation of Gaussian noise on a generated target: for Feynman problems as a share of
        the target's root mean square, for Friedman-1 in the target's units.
    min_rows, max_rows, min_features, max_features, match, exclude
        Filters on a folder or suite. ``match`` and ``exclude`` are glob patterns of names.
    folder
        A local copy: in PMLB's layout for PMLB sets and as a stand-in for OpenML ids, or of the DNNR sets.
    server
        The address to download from, in place of the source's public one.

    Examples
    --------
    >>> from pdl_core.data import expand
    >>> [spec.name for spec in expand(DataSpec("suite:feynman::match=I_6_2?", noise=0.1))]
    ['feynman_I_6_2a_noise0.1', 'feynman_I_6_2b_noise0.1']
    """

    source: str
    target: str | None = None
    name: str | None = None
    ordinal: dict[str, tuple[str | float, ...]] = field(default_factory=dict, hash=False)
    keep: tuple[str, ...] = ()
    group: str | tuple[str, ...] | None = None
    rows: int | None = None
    noise: float | None = None
    seed: int = 0
    min_rows: int | None = None
    max_rows: int | None = None
    min_features: int | None = None
    max_features: int | None = None
    match: str | tuple[str, ...] = ()
    exclude: str | tuple[str, ...] = ()
    folder: str | None = None
    server: str | None = None
    split: str | None = None
    time: str | None = None
    scaffold: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "source", str(self.source))
        if not isinstance(self.group, str | None):
            object.__setattr__(self, "group", tuple(self.group))
        if self.rows is not None and not 1 <= self.rows <= MAX_GENERATED_ROWS:
            raise InputError(f"rows must be between 1 and {MAX_GENERATED_ROWS:,}, not {self.rows}")
        if self.noise is not None and not (math.isfinite(self.noise) and self.noise >= 0):
            raise InputError(f"noise must be zero or more, not {self.noise}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be between 0 and {2**32 - 1}, not {self.seed}")
        if self.server is not None and not self.server.startswith(("http://", "https://")):
            raise InputError("server must start with http:// or https://")


def _items(text: str) -> tuple[str, ...]:
    """A list's items. A comma after a backslash, or within a limit such as <0,05, separates nothing."""
    text = re.sub(r"([<>≤≥]=? ?[0-9]+),(?=[0-9])", r"\1\\,", text)
    return tuple(item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", text))


def _unquoted(text: str) -> str:
    """A value without the quotation marks of our advice, where no shell has taken them off."""
    if re.fullmatch("'.*'", text) and shlex.quote(bare := text[1:-1].replace("'\"'\"'", "'")) == text:
        return bare
    return text


def _ordinal(text: str) -> dict[str, tuple[str, ...]]:
    column, colon, levels = text.partition(":")
    if not colon:
        raise ValueError(text)
    return {column: _items(levels)}


_ADDED_UP = ("missing", "nominal", "drop", "keep", "skip", "smiles")
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["header", "rows", "seed", "min_rows", "max_rows", "min_features", "max_features"], int),
    **dict.fromkeys([*_ADDED_UP, "match", "exclude"], _items),
    "noise": float,
    "ordinal": _ordinal,
}


def with_inline_options(spec: DataSpec) -> DataSpec:
    """Move the options written after a source, as in ``data.csv::decimal=,``, into their fields."""
    source, *options = spec.source.split(OPTION_MARK)
    if not any("=" in option for option in options):
        return spec
    known = [option.name for option in fields(spec) if option.name != "source"]
    changes: dict[str, Any] = {"source": source, "ordinal": dict(spec.ordinal)}
    for option in options:
        key, _, text = option.partition("=")
        key = key.replace("-", "_")
        if key not in known:
            raise unknown_name("data option", key, known)
        try:
            value = _PARSERS.get(key, str)(_unquoted(text))
        except ValueError:
            form = "COLUMN:LOWEST,...,HIGHEST" if key == "ordinal" else "a number"
            raise InputError(f"the data option {key} takes {form}, not {text!r}") from None
        if key in _ADDED_UP:
            value = tuple(dict.fromkeys([*changes.get(key, getattr(spec, key)), *value]))
        changes[key] = changes[key] | value if key == "ordinal" else value
    return replace(spec, **changes)


def file_spec(path: object, options: Mapping[str, Any]) -> DataSpec:
    """The spec of a file to read, from options given as keywords or after its name."""
    known = [option.name for option in fields(ReadOptions)]
    if unknown := [option for option in options if option not in known]:
        raise unknown_name("reading option", unknown[0], known)
    return with_inline_options(DataSpec(str(path), **options))


def settle(*options: str | Sequence[str]) -> str:
    """Advice that ends a message: "add ::a=1 or ::b=2 after the file's name".

    A sequence holds options that go together. Each can be pasted into a shell as it stands.
    """
    return f"add {' or '.join(map(_for_a_shell, options))} after the file's name"


def listed(key: str, *items: object) -> str:
    """An option that takes a list, written so that each item comes back whole."""
    return f"{key}=" + ",".join(str(item).replace(",", "\\,") for item in items)


def _for_a_shell(option: str | Sequence[str]) -> str:
    if not isinstance(option, str):
        return "".join(map(_for_a_shell, option))
    key, _, value = option.partition("=")
    return f"{OPTION_MARK}{key}={shlex.quote(value)}"


def name_key(name: object) -> str:
    """A column's name without the differences that people do not mean: letter case and spacing."""
    return " ".join(unguarded(str(name)).split()).casefold()


def find_column(wanted: str, columns: Iterable[str], role: str = "column") -> str:
    """The column called ``wanted``: exactly, or else in another letter case."""
    names = list(columns)
    if wanted in names:
        return wanted
    matches = [name for name in names if name_key(name) == name_key(wanted)]
    if not matches:
        raise unknown_name(role, wanted, names)
    if len(matches) > 1:
        raise InputError(f"{role} {wanted!r} could be {matches[0]!r} or {matches[1]!r}; spell it exactly")
    return matches[0]


def group_columns(spec: DataSpec, columns: Iterable[str]) -> list[str]:
    """The columns that make up the group. Text names one column, or else several with commas between."""
    names, wanted = list(columns), spec.group or ()
    if isinstance(wanted, str):
        wanted = (wanted,) if name_key(wanted) in map(name_key, names) else _items(wanted)
    return [find_column(name, names, "group column") for name in wanted]
