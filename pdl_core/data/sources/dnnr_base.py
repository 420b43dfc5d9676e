"""The eight datasets that we take for the DNNR poster's base benchmark, from their publishers or a local folder.

The poster does not name them. Credit: yacht, Gerritsma et al.; airfoil, Brooks, Pope and Marcolini; concrete, Yeh;
protein, Rana (all through UCI); california, Pace and Barry 1997; sarcos, Vijayakumar and Schaal; co and nox, Kaya,
Tufekci and Uzun 2019.
"""

import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from pdl_core.data.sources.catalog import CatalogEntry
from pdl_core.data.sources.local import folder_setting
from pdl_core.data.sources.network import DownloadError, download
from pdl_core.data.spec import DataSpec, ReadOptions
from pdl_core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from pandas import DataFrame

    from pdl_core.data.table import RawTable

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_FOLDER_VARIABLE = "PDLAB_DNNR_BASE_DIR"
_SARCOS_TEST = "sarcos_inv_test.mat"


def _read_file(path: Path) -> "DataFrame":
    from pdl_core.data.reading import read_typed

    return read_typed(path, ReadOptions()).frame


def _read_matlab(path: Path) -> "DataFrame":
    import pandas as pd
    from scipy.io import loadmat, matlab

    try:
        (matrix,) = (
            value for name, value in loadmat(path, appendmat=False).items() if not name.startswith("__")
        )
    except (OSError, ValueError, IndexError, matlab.MatReadError) as error:
        raise InputError(f"not a MATLAB file of one matrix ({error})") from None
    return pd.DataFrame(matrix)


def _per_household(blocks: "DataFrame") -> "DataFrame":
    """scikit-learn's form of the California data: ratios in place of totals, and the value in $100,000."""
    ratios = blocks.assign(
        AveRooms=blocks["rooms"] / blocks["households"],
        AveBedrms=blocks["bedrooms"] / blocks["households"],
        AveOccup=blocks["Population"] / blocks["households"],
        MedHouseVal=blocks["value"] / 100_000,
    )
    features = [
        "MedInc",
        "HouseAge",
        "AveRooms",
        "AveBedrms",
        "Population",
        "AveOccup",
        "Latitude",
        "Longitude",
    ]
    return ratios[[*features, "MedHouseVal"]]


class _Published(NamedTuple):
    """``files`` lie in ``subfolder`` of a local copy. ``url`` gives the one file, or an archive of them."""

    subfolder: str
    files: tuple[str, ...]
    url: str
    columns: str
    target: str
    rows: int
    features: int
    ignored: tuple[str, ...] = ()
    read: Callable[[Path], "DataFrame"] = _read_file
    prepare: Callable[["DataFrame"], "DataFrame"] = lambda frame: frame


_TURBINE = _Published(
    "gas_turbine",
    tuple(f"gt_{year}.csv" for year in range(2011, 2016)),
    f"{_UCI}/00551/pp_gas_emission.zip",
    "AT AP AH AFDP GTEP TIT TAT TEY CDP CO NOX",
    target="CO",
    rows=36_733,
    features=9,
    ignored=("CO", "NOX"),
)
_TORQUES = tuple(f"torque{joint}" for joint in range(1, 8))
_SETS = {
    "yacht": _Published(
        "yacht",
        ("yacht_hydrodynamics.data",),
        f"{_UCI}/00243/yacht_hydrodynamics.data",
        "buoyancy_position prismatic length_displacement beam_draught length_beam froude resistance",
        target="resistance",
        rows=308,
        features=6,
    ),
    "airfoil": _Published(
        "airfoil",
        ("airfoil_self_noise.dat",),
        f"{_UCI}/00291/airfoil_self_noise.dat",
        "frequency angle chord velocity thickness sound_pressure",
        target="sound_pressure",
        rows=1503,
        features=5,
    ),
    "concrete": _Published(
        "concrete",
        ("Concrete_Data.xls",),
        f"{_UCI}/concrete/compressive/Concrete_Data.xls",
        "cement slag fly_ash water superplasticizer coarse_aggregate fine_aggregate age strength",
        target="strength",
        rows=1030,
        features=8,
    ),
    "california": _Published(
        "california",
        ("cal_housing.data",),
        "https://ndownloader.figshare.com/files/5976036",
        "Longitude Latitude HouseAge rooms bedrooms Population households MedInc value",
        target="MedHouseVal",
        rows=20_640,
        features=8,
        prepare=_per_household,
    ),
    "protein": _Published(
        "protein",
        ("CASP.csv",),
        f"{_UCI}/00265/CASP.csv",
        "RMSD F1 F2 F3 F4 F5 F6 F7 F8 F9",
        target="RMSD",
        rows=45_730,
        features=9,
    ),
    "sarcos": _Published(
        "sarcos",
        ("sarcos_inv.mat",),
        "https://gaussianprocess.org/gpml/data/sarcos_inv.mat",
        " ".join(
            f"{what}{joint}"
            for what in ("position", "velocity", "acceleration", "torque")
            for joint in range(1, 8)
        ),
        target="torque1",
        rows=44_484,
        features=21,
        ignored=_TORQUES,
        read=_read_matlab,
    ),
    "co": _TURBINE,
    "nox": _TURBINE._replace(target="NOX"),
}


def find_dnnr(key: str, spec: DataSpec) -> list[CatalogEntry]:
    name = key.lower()
    if name not in _SETS:
        raise unknown_name("DNNR base dataset", key, _SETS)
    only_test_split = [path.name for path in _local_files(_SETS[name], spec)] == [_SARCOS_TEST]
    return [
        CatalogEntry(
            f"dnnr:{name}", name, 4449 if only_test_split else _SETS[name].rows, _SETS[name].features
        )
    ]


def base_suite(spec: DataSpec) -> list[CatalogEntry]:
    return [member for name in _SETS for member in find_dnnr(name, spec)]


def load_dnnr(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """From the local folder; else from the cache; else from the publisher."""
    from pdl_core.data.table import RawTable

    entry = _SETS[key]
    if not (files := _local_files(entry, spec)):
        place = f"{entry.subfolder}/{entry.url.rpartition('/')[2]}"
        url = entry.url if spec.server is None else f"{spec.server.rstrip('/')}/{place}"
        try:
            frame = download(
                url, cache_dir / "dnnr", spec.server, place, lambda file: _read_download(entry, file)
            )
        except DownloadError as error:
            raise DownloadError(f"{error}; a local copy can be given with {_FOLDER_VARIABLE}") from None
        return RawTable(frame, f"dnnr:{key}", entry.target, entry.ignored, curated=True)
    table = RawTable(
        _read(entry, files), f"dnnr:{key} (local copy)", entry.target, entry.ignored, curated=True
    )
    if files[0].name == _SARCOS_TEST:
        table.origin = f"dnnr:{key} (local copy of the test split, as a stand-in)"
        table.stand_in = True
        table.notices.append(f"The folder has no {entry.files[0]}, so this is the test split only.")
    return table


def _local_files(entry: _Published, spec: DataSpec) -> list[Path]:
    folder = folder_setting(spec, _FOLDER_VARIABLE)
    if folder is not None:
        for names in (entry.files, [_SARCOS_TEST]):
            files = [folder / entry.subfolder / name for name in names]
            if all(file.is_file() for file in files):
                return files
    return []


def _read(entry: _Published, files: list[Path]) -> "DataFrame":
    import pandas as pd

    frame = pd.concat(map(entry.read, files), ignore_index=True)
    names = entry.columns.split()
    if frame.shape[1] != len(names):
        raise InputError(f"{entry.files[0]} should have {len(names)} columns, not {frame.shape[1]}")
    return entry.prepare(frame.set_axis(names, axis=1))


def _read_download(entry: _Published, path: Path) -> "DataFrame":
    if entry.url.endswith(entry.files[0]):
        return _read(entry, [path])
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in entry.files]
        for file in files:
            try:
                file.write_bytes(_unpack(path, file.name))
            except (KeyError, OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile):
                raise InputError(f"the archive is damaged or lacks {file.name}") from None
        return _read(entry, files)


def _unpack(path: Path, name: str) -> bytes:
    """One file of a zip or tar archive, from whichever folder holds it."""
    from pdl_core.data.reading.content import check_bytes

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            info = {PurePosixPath(info.filename).name: info for info in zipped.infolist()}[name]
            check_bytes(info.file_size, " after decompression")
            return zipped.read(info)
    with tarfile.open(path) as archive:
        member = {PurePosixPath(member.name).name: member for member in archive if member.isfile()}[name]
        check_bytes(member.size, " after decompression")
        stream = archive.extractfile(member)
        assert stream is not None
        return stream.read()
