"""Giving a table's columns their types, and saying what that assumed."""

import pandas as pd

from pdl_core.data.reading import dates, durations, numbers, units
from pdl_core.data.reading.labels import to_labels
from pdl_core.data.reading.table_format import TableFormat, record, recorded
from pdl_core.data.reading.values import Typed, infer, to_text, with_conventions
from pdl_core.data.spec import ReadOptions, find_column, listed, settle
from pdl_core.data.table import RawTable, explained_by
from pdl_core.molecules.recognition import molecule_column
from pdl_core.phrases import count

_MOST_NOTICES = 5


def with_types(table: RawTable, options: ReadOptions) -> RawTable:
    """Give the columns types, except the nominal, SMILES and dropped ones, which stay text."""
    frame, before = table.frame, recorded(table.frame)
    with explained_by(table.notices):
        as_text = {find_column(name, frame) for name in (*options.nominal, *options.drop)}
        molecules = {find_column(name, frame, "SMILES column") for name in options.smiles}
        cells = {
            name: column for name, column in frame.items() if name not in as_text and name not in molecules
        }
        table.options = with_conventions(cells.values(), table.options)
        typed = {name: infer(column, table.options) for name, column in cells.items()}
    table.frame = pd.DataFrame(
        {
            name: typed[name].values if name in typed else to_labels(frame[name]).replace("", None)
            for name in frame
        }
    )
    for name in molecules:
        table.frame[name] = molecule_column(to_text(frame[name], table.options))
    stated = {**before.units, **stated_units(table)}
    found = {
        name: one.unit or stated.get(name) for name, one in typed.items() if one.values.dtype.kind in "iuf"
    }
    orders = {name: _date_order(cells[name]) for name, one in typed.items() if one.values.dtype.kind == "M"}
    record(table.frame, TableFormat(table.options, _filled(found), {**before.date_orders, **_filled(orders)}))

    doubts = [doubt for name in typed if (doubt := _caution(cells[name], typed[name]))]
    table.notices += doubts[:_MOST_NOTICES]
    if len(doubts) > _MOST_NOTICES:
        table.notices.append(f"There are such cells in {count(len(doubts) - _MOST_NOTICES, 'more column')}.")
    return table


def stated_units(table: RawTable) -> dict[str, str]:
    """The units that a row of units gives. Its % is left out: 80 below it is read as 80, and 80% as 0.8."""
    return {name: unit for name, unit in table.units.items() if unit.strip("-–— ") not in ("", units.PERCENT)}


def _filled(texts: dict[str, str | None]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text}


def _date_order(cells: pd.Series) -> str | None:
    proven = dates.orders(to_labels(cells)) if cells.dtype.kind == "O" else set()
    return proven.pop() if len(proven) == 1 else None


def _caution(cells: pd.Series, typed: Typed) -> str | None:
    """A notice for cells that their writer may have meant otherwise."""
    if (
        cells.dtype.kind != "O"
        or isinstance(cells.dtype, pd.CategoricalDtype)
        or typed.values.dtype.kind in "bM"
    ):
        return None
    labels = to_labels(cells)[typed.values.notna().to_numpy()]
    if typed.values.dtype.kind == "O":
        return _limits_among_levels(labels)
    if not labels.str.contains("^0[0-9]|[^0-9.eE-]").any():
        return None
    values, name = typed.values.dropna(), cells.name

    def example(among: pd.Series) -> str:
        first = among.to_numpy().argmax()
        value = f"{values.iloc[first]:.7g} {typed.unit.strip(units.PERCENT)}".strip()
        return f"In {name!r}, {labels.iloc[first]!r} is read as {value}"

    as_categories = settle(listed("nominal", name))
    if (padded := labels.str.fullmatch("0[0-9]+")).any() and labels.str.fullmatch("[0-9]+").all():
        if not labels.duplicated().any():  # They would make no categories.
            return None
        return f"{example(padded)}; if these are codes, {as_categories}."
    if (timed := labels.str.fullmatch(durations.COMPOUND)).any():
        return f"{example(timed)}; if these are no durations, {as_categories}."
    if (uncertain := labels.str.contains(f".{numbers.PLUS_MINUS}")).any():
        return f"{example(uncertain)}, without the uncertainty."
    if typed.unit and (written := numbers.scan(labels).units) is not None:
        other = written.map(
            {unit: units.ratio(unit, typed.unit) not in (None, 1) for unit in written.unique()}
        )
        return f"{example(other)}, the unit of most cells there." if other.any() else None
    return None


def _limits_among_levels(labels: pd.Series) -> str | None:
    if not labels.str.contains("^[<>≤≥]").any():
        return None
    numerals = numbers.scan(labels)
    limits = numerals.limits
    if not (limits.any() and (numerals.valid & ~limits).any() and numerals.valid.mean() >= 0.5):
        return None
    words = labels[~numerals.valid].unique()
    also = [listed("missing", *words)] if len(words) else []
    advice = settle(*([f"limits={use}", *also] for use in ("value", "half")))
    return (
        f"{labels.name!r} is read as categories, since many of its cells are limits such as "
        f"{labels[limits].iloc[0]!r}; to read numbers, with the limit or half of it, {advice}."
    )
