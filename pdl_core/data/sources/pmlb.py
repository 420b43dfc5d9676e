"""The Penn Machine Learning Benchmarks, from their site or from a local folder in their layout."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from pdl_core.data.sources.catalog import CatalogEntry, catalog
from pdl_core.data.sources.local import folder_setting
from pdl_core.data.sources.network import DownloadError, cache_folders, download
from pdl_core.data.spec import DataSpec, ReadOptions
from pdl_core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from pdl_core.data.table import RawTable

SITE = "https://github.com/EpistasisLab/pmlb/raw/master/datasets"
# Sets that we do not list, and whose names are those of listed ones without their numbers.
_NAMESAKES = ("cloud", "poker")


def local_folder(spec: DataSpec) -> Path | None:
    return folder_setting(spec, "PDLAB_PMLB_DIR")


def find_pmlb(key: str, spec: DataSpec) -> list[CatalogEntry]:
    """A set by its name. PMLB has more sets than we list, so only a near miss of a listed name is refused."""
    known = catalog("pmlb")
    if not re.fullmatch(r"\w[\w.-]*", key):
        raise unknown_name("PMLB dataset", key, known)
    if _local_copy(key, spec) is None and key not in (*known, *_NAMESAKES):
        same = [name for name in known if re.fullmatch(rf"(?i)(\d+_)?{re.escape(key)}", name)]
        if near := same or get_close_matches(key, known, n=1, cutoff=0.85):
            raise InputError(f"unknown PMLB dataset {key!r}; did you mean {near[0]!r}?")
    rows, features = map(int, known[key]) if key in known else (None, None)
    return [CatalogEntry(f"pmlb:{key}", key, rows, features)]


def pmlb_suite(spec: DataSpec) -> list[CatalogEntry]:
    return [member for name in catalog("pmlb") for member in find_pmlb(name, spec)]


def load_pmlb(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """From the local folder; else from the cache; else from the site."""
    if (copy := _local_copy(key, spec)) is not None:
        table = read_pmlb(copy)
        table.origin = f"pmlb:{key} (local copy)"
        return table
    server = _server(spec)
    place = f"{key}/{key}.tsv.gz"
    try:
        url = f"{(server or SITE).rstrip('/')}/{place}"
        table = download(url, cache_dir / "pmlb", server, place, read_pmlb)
    except DownloadError as error:
        raise DownloadError(f"{error}; a local copy can be given with PDLAB_PMLB_DIR") from None
    table.origin = f"pmlb:{key}"
    return table


def stored_file(key: str, spec: DataSpec, cache_dir: Path) -> Path:
    """Where `load_pmlb` looks for the set before it downloads."""
    return (
        _local_copy(key, spec) or cache_folders(cache_dir / "pmlb", _server(spec))[0] / key / f"{key}.tsv.gz"
    )


def _server(spec: DataSpec) -> str | None:
    return spec.server or os.environ.get("PDLAB_PMLB_SERVER") or None


def read_pmlb(path: Path) -> "RawTable":
    from pdl_core.data.reading import read_typed

    table = read_typed(path, ReadOptions(delimiter="tab", header=1, decimal=".", skip=("none",)))
    if "target" not in table.frame:
        raise InputError("it has no column called target, as PMLB's files do")
    table.target, table.curated = "target", True
    return table


def _local_copy(name: str, spec: DataSpec) -> Path | None:
    folder = local_folder(spec)
    places = [] if folder is None else [folder / name / f"{name}.tsv.gz", folder / f"{name}.tsv.gz"]
    return next((place for place in places if place.is_file()), None)
