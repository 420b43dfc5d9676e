"""A user's file, or a folder of them."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pdl_core.data.sources.catalog import CatalogEntry
from pdl_core.data.spec import DataSpec, find_column, group_columns, name_key
from pdl_core.errors import InputError

if TYPE_CHECKING:
    from pdl_core.data.table import RawTable

_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".data"),
    *(".arff", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"),
)
_NOT_DATA = ("readme", "license", "licence", "requirements", "summary_stats")


def find_files(key: str, spec: DataSpec) -> list[CatalogEntry]:
    """The file itself; or the tables in a folder and in the folders directly inside it, as in PMLB."""
    path = Path(key).expanduser().absolute()
    if not path.is_dir():
        return [CatalogEntry(str(path), _stem(path))]
    paths = sorted(file for pattern in ("*", "*/*") for file in path.glob(pattern) if _is_table(file, path))
    if not paths:
        raise InputError(f"the folder {key} holds no tables ({', '.join(_TABLE_SUFFIXES)}, or these as .gz)")
    stems = Counter(map(_stem, paths))
    return [
        CatalogEntry(
            str(file),
            _stem(file) if stems[_stem(file)] == 1 else "_".join(file.relative_to(path).parts),
            defaults={"folder": str(path)},
        )
        for file in paths
    ]


def folder_setting(spec: DataSpec, variable: str) -> Path | None:
    """The folder of local copies: the spec's, else the one that an environment variable names."""
    text = spec.folder or os.environ.get(variable)
    if text and not Path(text).expanduser().is_dir():
        raise InputError(f"no such folder: {text!r} ({'the option folder' if spec.folder else variable})")
    return Path(text).expanduser() if text else None


def _stem(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem


def _is_table(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts)
    name = path.name.lower().removesuffix(".gz")
    return (
        name.endswith(_TABLE_SUFFIXES)
        and _stem(path).lower() not in _NOT_DATA
        and not hidden
        and path.is_file()
    )


def load_file(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    from pdl_core.data.reading import read_cells, read_typed

    has_labels = spec.ordinal or spec.group or spec.split
    return typed_for(spec, read_cells(key, spec)) if has_labels else read_typed(key, spec)


def typed_for(spec: DataSpec, cells: "RawTable") -> "RawTable":
    """Give the columns types, except those that the spec takes as labels."""
    from pdl_core.data.reading import explained_by, with_types

    with explained_by(cells.notices):
        kept = set(map(name_key, spec.keep))
        groups = [name for name in group_columns(spec, cells.frame) if name_key(name) not in kept]
        split = [] if spec.split is None else [find_column(spec.split, cells.frame, "split column")]
    return with_types(cells, replace(spec, nominal=(*spec.nominal, *spec.ordinal, *groups, *split)))
