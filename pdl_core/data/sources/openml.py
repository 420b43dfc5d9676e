"""OpenML datasets and benchmark suites, and our cache of them."""

import json
import os
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pdl_core.data.sources import pmlb
from pdl_core.data.sources.catalog import CatalogEntry, catalog
from pdl_core.data.sources.local import typed_for
from pdl_core.data.sources.network import DownloadError, cache_folders, cached, host, with_retries
from pdl_core.data.sources.openml_client import ask, configured_server
from pdl_core.data.spec import DataSpec, ReadOptions
from pdl_core.errors import InputError
from pdl_core.files import atomic_path

if TYPE_CHECKING:
    from pdl_core.data.table import RawTable

_SUITE_VERSION = 1
_REPLY_VERSION = 2
_Reply = tuple[dict[str, Any], "RawTable"]


def find_openml(key: str, spec: DataSpec) -> list[CatalogEntry]:
    known = catalog("wpdl_231")
    if not re.fullmatch("[0-9]{1,9}", key):
        ids = [f"openml:{number}" for number, (name, *_) in known.items() if name.lower() == key.lower()]
        raise InputError(
            f"OpenML datasets go by their id, such as {ids[0] if ids else 'openml:561'}, not {key!r}"
        )
    pmlb.local_folder(spec)
    if (number := str(int(key))) in known:
        name, rows, features = known[number]
        return [_member(int(number), name, int(rows), int(features))]
    return [_member(int(number), None, None, None)]


def _member(dataset_id: int, name: str | None, rows: int | None, features: int | None) -> CatalogEntry:
    return CatalogEntry(
        f"openml:{dataset_id}", f"{dataset_id}_{name}" if name else f"openml_{dataset_id}", rows, features
    )


def paper_suite(spec: DataSpec) -> list[CatalogEntry]:
    return [member for number in catalog("wpdl_231") for member in find_openml(number, spec)]


def benchmark_suite(key: str, spec: DataSpec, cache_dir: Path | None) -> list[CatalogEntry]:
    """The datasets of an OpenML suite, by its id or alias."""
    server = _server(spec)
    name = f"suite-{key.lower()}.json"

    def stored(folder: Path) -> list[CatalogEntry] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads((folder / name).read_bytes())
            if saved["version"] == _SUITE_VERSION:
                return [_member(*facts) for facts in saved["members"]]
        return None

    def fetch(folder: Path | None) -> list[CatalogEntry]:
        with TemporaryDirectory() as scratch:
            members = _request(server, scratch, suite=key)["members"]
        if folder is not None:
            with atomic_path(folder / name) as part:
                part.write_text(json.dumps({"version": _SUITE_VERSION, "members": members}))
        return [_member(*facts) for facts in members]

    return fetch(None) if cache_dir is None else cached(cache_dir / "openml", server, stored, fetch)


def load_openml(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """From the cache; else from OpenML; else from a local PMLB folder, which is never cached."""
    try:
        return dataset_table(key, spec, cache_dir)
    except DownloadError as error:
        return _stand_in(key, spec, error)


def stored_file(key: str, spec: DataSpec, cache_dir: Path) -> Path:
    """Where `load_openml` looks for the dataset before it downloads."""
    return cache_folders(cache_dir / "openml", _server(spec))[0] / f"dataset-{key}.zip"


def dataset_table(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """Our reader parses the file: the client would give small whole numbers, the target too, as uint8."""
    facts, cells = cached_reply("dataset", key, spec, cache_dir, spec)
    table = typed_for(spec, cells)
    frame = table.frame
    targets = _columns(facts["target"], frame)
    if len(targets) > 1 and spec.target is None:
        raise InputError(f"OpenML names several targets ({', '.join(targets)}); choose one with --target")
    ignored = [name for names in facts["ignored"] for name in _columns(names, frame)]
    ignored += targets if len(targets) > 1 else []  # the other targets would give the chosen one away
    table.origin = f"openml:{key} ({facts['name']}, from {facts['host']})"
    table.target, table.ignored, table.curated = next(iter(targets), None), tuple(ignored), True
    return table


def cached_reply(kind: str, key: str, spec: DataSpec, cache_dir: Path, options: ReadOptions) -> _Reply:
    """The facts of a dataset or a task, and the cells of its file.

    The cache keeps the file as it was sent, so that every reading option applies to it later too.
    """
    from pdl_core.data.reading.formats import parse_cells
    from pdl_core.data.reading.layout import ReadHints

    server, name = _server(spec), f"{kind}-{key}.zip"

    def stored(folder: Path) -> _Reply | None:
        if kind == "dataset" and (typed := _cached_as_parquet(folder / f"{key}.parquet", spec)):
            return typed
        found = _unpack(folder / name)
        return found and (found[0], parse_cells(found[1], options, ReadHints()))

    def fetch(folder: Path) -> _Reply:
        with TemporaryDirectory() as scratch:
            facts = _request(server, scratch, **{kind: int(key)})
            content = Path(facts.pop("file")).read_bytes()
        cells = parse_cells(content, options, ReadHints())
        with atomic_path(folder / name) as part, zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("facts.json", json.dumps({"version": _REPLY_VERSION, **facts}))
            archive.writestr("file.arff", content)
        return facts, cells

    return cached(
        cache_dir / "openml", server, stored, fetch, lambda old: old[0]["host"] == host(server or "")
    )


def _unpack(path: Path) -> tuple[dict[str, Any], bytes] | None:
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error),
        zipfile.ZipFile(path) as archive,
    ):
        facts = json.loads(archive.read("facts.json"))
        if facts["version"] == _REPLY_VERSION:
            return facts, archive.read("file.arff")
    return None


def _cached_as_parquet(path: Path, spec: DataSpec) -> _Reply | None:
    """Version 1 of the cache held the typed table, without the file. Options for a file need it again."""
    import pandas as pd

    from pdl_core.data.table import RawTable

    if not (spec.encoding or spec.skip or spec.decimal or spec.date_order):
        with suppress(OSError, ValueError):
            frame = pd.read_parquet(path, page_checksum_verification=True)
            facts, frame.attrs = frame.attrs, {}
            if facts.get("version") == 1:
                return {str(name): fact for name, fact in facts.items()}, RawTable(frame, options=spec)
    return None


def _server(spec: DataSpec) -> str | None:
    """None is OpenML itself."""
    return spec.server or os.environ.get("PDLAB_OPENML_SERVER") or configured_server()


def _request(server: str | None, scratch: str, **request: Any) -> dict[str, Any]:
    name = "OpenML" if server is None else f"OpenML at {host(server)}"
    return with_retries(name, lambda: ask(server, scratch, **request))


def _columns(names: str | None, columns: Any) -> list[str]:
    """OpenML lists several columns in one text, with commas and sometimes quotation marks."""
    if names in columns:
        return [str(names)]
    return [name for name in (part.strip(" '\"") for part in (names or "").split(",")) if name in columns]


def _stand_in(key: str, spec: DataSpec, error: DownloadError) -> "RawTable":
    folder = pmlb.local_folder(spec)
    copies = (
        []
        if folder is None
        else sorted([*folder.glob(f"{key}_*/{key}_*.tsv.gz"), *folder.glob(f"{key}_*.tsv.gz")])
    )
    if not copies:
        raise error if folder is None else DownloadError(f"{error}; the PMLB folder has no stand-in for it")
    table = pmlb.read_pmlb(copies[0])
    name = copies[0].name.removesuffix(".tsv.gz")
    table.origin = f"pmlb:{name} (local stand-in for openml:{key})"
    table.stand_in = True
    table.notices.append(f"PMLB's {name}, whose categories are coded as numbers, is a stand-in: {error}.")
    return table
