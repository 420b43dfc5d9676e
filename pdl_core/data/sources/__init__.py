"""The tables of sources and suites, and the way from a `DataSpec` to a `Dataset`.

A new source is a function that returns a `RawTable`, one that lists the `CatalogEntry` for a name, and an entry in
`SOURCES`. A new suite is one function and an entry in `SUITES`.
Finding datasets imports no numerical library: each loader imports what it needs.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pdl_core.data.sources import bundled, dnnr_base, generated, local, openml, openml_tasks, pmlb
from pdl_core.data.sources.catalog import CatalogEntry
from pdl_core.data.sources.network import DownloadError
from pdl_core.data.spec import DataSpec, with_inline_options
from pdl_core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from pdl_core.data.dataset import Dataset
    from pdl_core.data.table import RawTable


class Source(NamedTuple):
    """One kind of source. Both functions take the text after ``KIND:`` and the spec."""

    form: str
    about: str
    find: Callable[[str, DataSpec], list[CatalogEntry]]
    load: Callable[[str, DataSpec, Path], "RawTable"]
    generated: bool = False


class Suite(NamedTuple):
    about: str
    members: Callable[[DataSpec], list[CatalogEntry]]


SOURCES = {
    "file": Source("FILE or FOLDER", "Your own tables", local.find_files, local.load_file),
    "openml": Source("openml:ID", "From OpenML", openml.find_openml, openml.load_openml),
    "task": Source(
        "task:ID", "An OpenML task, with its splits", openml_tasks.find_task, openml_tasks.load_task
    ),
    "pmlb": Source("pmlb:NAME", "From PMLB's site or a local copy", pmlb.find_pmlb, pmlb.load_pmlb),
    "dnnr": Source(
        "dnnr:NAME", "A base dataset of the DNNR poster", dnnr_base.find_dnnr, dnnr_base.load_dnnr
    ),
    "bundled": Source(
        "bundled:NAME",
        "Installed with scikit-learn or statsmodels",
        bundled.find_bundled,
        bundled.load_bundled,
    ),
    "feynman": Source(
        "feynman:NAME",
        "Generated from a Feynman equation",
        generated.find_feynman,
        generated.load_feynman,
        generated=True,
    ),
    "friedman1": Source(
        "friedman1",
        "Generated from Friedman's first function",
        generated.find_friedman,
        generated.load_friedman,
        generated=True,
    ),
}
SUITES = {
    "demo": Suite("Fifteen real and two generated datasets; needs no network", bundled.demo_suite),
    "bundled": Suite("Eight of the bundled datasets, whole", bundled.bundled_suite),
    "wpdl-231": Suite("The OpenML datasets of the weighted-PDL paper", openml.paper_suite),
    "dnnr-base": Suite("The base datasets of the DNNR poster", dnnr_base.base_suite),
    "pmlb": Suite("PMLB's regression sets", pmlb.pmlb_suite),
    "feynman": Suite("The Feynman problems", generated.feynman_suite),
}
_FAMILIES = {"fri_c": r"(\d+_)?fri_c\d_\d+_\d+", "feynman": r"feynman_.+", "strogatz": r"strogatz_.+"}


def expand(spec: DataSpec, cache_dir: Path | None = None) -> list[DataSpec]:
    """The single datasets that ``spec`` stands for, each with its name. They expand to themselves.

    Only an OpenML benchmark suite needs the network; its list is then kept in ``cache_dir``.
    Raises `InputError` for an unknown source, name or path, and when the filters leave nothing.

    Examples
    --------
    >>> [spec.name for spec in expand(DataSpec("suite:feynman::match=I_6_2?"))]
    ['feynman_I_6_2a', 'feynman_I_6_2b']
    """
    spec = with_inline_options(spec)
    members = find_members(spec, cache_dir)
    if spec.noise and not any(map(_is_generated, members)):
        raise InputError(f"noise applies to generated data only, not to {spec.source}")
    return [_single(spec, member) for member in members]


def find_members(spec: DataSpec, cache_dir: Path | None) -> list[CatalogEntry]:
    """The datasets of a source that pass the spec's filters."""
    kind, key = _split(spec.source)
    members = _suite_members(key, spec, cache_dir) if kind == "suite" else SOURCES[kind].find(key, spec)
    chosen = [member for member in members if _name_passes(member, spec) and _size_passes(member, spec)]
    if not chosen:
        raise InputError(f"the filters leave none of the {len(members)} datasets of {spec.source}")
    return chosen


def is_user_file(spec: DataSpec) -> bool:
    """Whether an expanded spec is a file that the user named, and not a member of a folder or a download."""
    return spec.folder is None and _split(spec.source, must_exist=False)[0] == "file"


def load(spec: DataSpec, cache_dir: Path | str) -> "Dataset":
    """Read, download or generate one dataset. Raises `InputError` when it is unusable or unreachable.

    Notes
    -----
    A download gets three tries, and enters ``cache_dir`` only once it is whole and has been read. When a server
    cannot be reached, or two datasets in a row time out, its other datasets fail at once for five minutes.
    OpenML's files are fetched as ARFF and must pass their checksum. These environment variables apply:

    - ``PDLAB_OFFLINE=1``: download nothing.
    - ``PDLAB_PMLB_DIR``: the default ``folder`` for PMLB and OpenML, which holds ``NAME/NAME.tsv.gz``.
    - ``PDLAB_DNNR_BASE_DIR``: the default ``folder`` for the DNNR sets.
    - ``PDLAB_OPENML_SERVER`` (ending in ``/api/v1/xml``) and ``PDLAB_PMLB_SERVER``: the default ``server``.
    - ``PDLAB_DOWNLOAD_TIMEOUT``: the seconds that a server may stay silent, by default 30.
    - ``REQUESTS_CA_BUNDLE``: the certificate file of your network's own authority.

    Examples
    --------
    >>> load(DataSpec("friedman1", rows=50), "cache").X.shape
    (50, 10)
    """
    from pdl_core.data.dataset import build_dataset
    from pdl_core.data.reading import explained_by, in_file

    single, *others = expand(spec, Path(cache_dir))
    if others:
        raise InputError(f"{spec.source} holds {len(others) + 1} datasets; name one of them")
    name = str(single.name)
    problem = name.removesuffix(_noise_suffix(single.noise))
    family = next(
        (family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, problem)), problem
    )
    with in_file(single.source):
        table = load_table(single, Path(cache_dir))
        with explained_by(table.notices):
            return build_dataset(table, single, name=name, problem=problem, family=family)


def source_stamp(single: DataSpec, cache_dir: Path) -> str | None:
    """A hash of the bytes that `load` would read for an expanded spec, without parsing or the network.

    It is a constant for generated and bundled data. It is None for what is not downloaded yet, and for
    OpenML's tasks and the DNNR sets.
    """
    kind, key = _split(single.source, must_exist=False)
    if kind == "bundled" or SOURCES[kind].generated:
        return kind
    if kind in ("file", "pmlb", "openml"):
        with suppress(OSError, InputError):
            find = pmlb.stored_file if kind == "pmlb" else openml.stored_file
            path = Path(key).expanduser() if kind == "file" else find(key, single, cache_dir)
            if path.is_file():  # A pipe can be read only once.
                with path.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def load_table(single: DataSpec, cache_dir: Path) -> "RawTable":
    """The source's own table for an expanded spec, before any column has a role."""
    kind, key = _split(single.source)
    return SOURCES[kind].load(key, single, cache_dir)


def _split(source: str, must_exist: bool = True) -> tuple[str, str]:
    """The kind of a source, and the text that names a dataset within that kind."""
    prefix, colon, key = source.partition(":")
    kinds = [*(kind for kind in SOURCES if kind != "file"), "suite"]
    if (colon and prefix.lower() in kinds) or source.lower() == "friedman1":
        return prefix.lower(), key.strip()
    # Unlike Path's, these two functions never raise.
    if not must_exist or os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        return "file", source
    if key.startswith("//"):
        raise InputError("a source cannot be a web address; download the file and give its path")
    if colon and len(prefix) > 1 and prefix.isalnum():
        raise unknown_name("kind of source", prefix, kinds)
    advice = f"; did you mean suite:{source}?" if source in SUITES else ""
    raise InputError(f"no such file or folder: {source!r}{advice}")


def _suite_members(key: str, spec: DataSpec, cache_dir: Path | None) -> list[CatalogEntry]:
    if key.lower() in SUITES:
        return SUITES[key.lower()].members(spec)
    if get_close_matches(key.lower(), SUITES, cutoff=0.7) or not re.fullmatch(r"\w[\w.-]*", key):
        raise unknown_name("suite", key, SUITES)
    try:
        return openml.benchmark_suite(key, spec, cache_dir)
    except DownloadError as error:
        raise InputError(
            f"suite {key!r} is none of {', '.join(SUITES)}; as an OpenML suite: {error}"
        ) from None


def _name_passes(member: CatalogEntry, spec: DataSpec) -> bool:
    """Patterns see the name with and without its prefix: 561_cpu is also cpu and 561."""
    name = member.name.lower()
    names = {name, member.source.partition(":")[2].lower()}
    if numbered := re.fullmatch(r"(\d+)_(.+)", name):
        names.update(numbered.groups())

    def matches(patterns: str | tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, str(pattern).lower()) for pattern in patterns for name in names)

    return (not spec.match or matches(spec.match)) and not matches(spec.exclude)


def _size_passes(member: CatalogEntry, spec: DataSpec) -> bool:
    """A dataset whose size cannot be found passes, so that loading it reports the cause."""
    limits = ((spec.min_rows, spec.max_rows), (spec.min_features, spec.max_features))
    if limits == ((None, None), (None, None)):
        return True
    sizes = (member.rows, member.features)
    if member.rows is None and _split(member.source)[0] == "file":
        try:
            sizes = load(_single(replace(spec, rows=None), member), Path()).X.shape
        except InputError:
            return True
    return all(
        size is None or ((low is None or size >= low) and (high is None or size <= high))
        for size, (low, high) in zip(sizes, limits, strict=True)
    )


def _single(spec: DataSpec, member: CatalogEntry) -> DataSpec:
    """The spec of one member: named, and without the filters that chose it."""
    noise = spec.noise if _is_generated(member) else None
    kind, key = _split(spec.source)
    name = member.name + _noise_suffix(noise)
    if spec.name is not None:
        several = kind == "suite" or (kind == "file" and Path(key).expanduser().is_dir())
        name = f"{spec.name}_{name}" if several else spec.name
    defaults = {option: value for option, value in member.defaults.items() if getattr(spec, option) is None}
    unfiltered = replace(
        spec, min_rows=None, max_rows=None, min_features=None, max_features=None, match=(), exclude=()
    )
    return replace(unfiltered, source=member.source, name=name, noise=noise, **defaults)


def _is_generated(member: CatalogEntry) -> bool:
    return SOURCES[_split(member.source, must_exist=False)[0]].generated


def _noise_suffix(noise: float | None) -> str:
    return f"_noise{noise:g}" if noise else ""
