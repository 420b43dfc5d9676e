"""``history/run-NNNNNN.parquet``: one run, a row per dataset, model and method.

Each kept metric has a column of means and one, ``fold_METRIC``, of lists. Both are null where a fold failed.
``rows`` is equal in two runs on the same rows, in any order, and ``splits`` when their folds are the same too.
These and ``target`` are empty where unknown. ``n_test`` is the mean size of a test fold. The metadata holds the
format version, when the run finished, and a digest of its scores. Format 1 had no ``rows`` and no ``n_test``.
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pdl_core.files import atomic_path
from pdl_tasks.digest import digest
from pdl_tasks.history.state import FORMAT_VERSION, check_format
from pdl_tasks.store import Manifest

CELL = ["dataset", "model", "method"]
Cell = tuple[str, str, str]
KEPT = ("mae", "nmae", "mse", "r2")
"""And the config's metric."""
_METADATA = b"pdlab_history"


@dataclass(frozen=True)
class Summary:
    number: int
    finished: datetime
    digest: str
    cells: pd.DataFrame

    def continues(self, earlier: "Summary", metric: str) -> bool:
        """Whether it has every score of ``earlier``, and at most adds cells and repeats."""
        if (column := f"fold_{metric}") not in earlier.cells:
            return False
        own = self.cells.set_index(CELL)[column].to_dict()
        for cell, scores in earlier.cells.set_index(CELL)[column].items():
            if cell not in own or (scores is None) != (own[cell] is None):
                return False
            if scores is not None and not np.array_equal(scores, own[cell][: len(scores)], equal_nan=True):
                return False
        return True


def summarise(
    results: pd.DataFrame, manifest: Manifest | None, metric: str, number: int, finished: datetime
) -> Summary:
    """From a finished run's rows. Without its manifest, its folds are paired with no other run's."""
    rows = results.sort_values([*CELL, "repeat", "fold"])
    groups = rows.assign(ok=rows["status"] == "ok").groupby(CELL, sort=False)
    cells = groups.agg(size=("ok", "size"), whole=("ok", "all"), folds=("fold", "nunique")).reset_index()
    ends, whole = cells.pop("size").cumsum().to_numpy(), cells.pop("whole").to_numpy()
    content = hashlib.sha256(json.dumps(rows[[*CELL, "status"]].to_numpy().tolist()).encode())
    for name in dict.fromkeys((*KEPT, metric)):
        values = rows[name].to_numpy(float, na_value=np.nan)
        content.update(np.nan_to_num(values).tobytes())
        cells[name] = np.where(whole, groups[name].mean(), np.nan)
        by_cell = zip(np.split(values, ends)[:-1], whole, strict=True)
        cells[f"fold_{name}"] = pd.Series([scores if ok else None for scores, ok in by_cell], dtype=object)
    records = [manifest.datasets.get(name) if manifest else None for name in cells["dataset"]]
    protocol = digest(manifest.protocol) if manifest else ""
    cells["splits"] = [
        f"{record.fingerprint}-{protocol}{'-together' * (record.replicates == 'together')}" if record else ""
        for record in records
    ]
    cells["rows"] = [(record.content_hash or "") if record else "" for record in records]
    cells["n_test"] = groups["n_test"].mean().to_numpy(float) if "n_test" in rows else np.nan
    cells["target"] = [(record.target or "") if record else "" for record in records]
    return Summary(number, finished, content.hexdigest()[:24], cells)


def summary_file(folder: Path, number: int) -> Path:
    return folder / f"run-{number:06}.parquet"


def summary_files(folder: Path) -> dict[int, Path]:
    """By run number, the oldest first."""
    return {int(path.stem[4:]): path for path in sorted(folder.glob("run-" + 6 * "[0-9]" + ".parquet"))}


def write_summary(summary: Summary, folder: Path) -> None:
    about = {
        "format_version": FORMAT_VERSION,
        "finished": summary.finished.isoformat(),
        "digest": summary.digest,
    }
    table = pa.Table.from_pandas(summary.cells, preserve_index=False)
    with atomic_path(summary_file(folder, summary.number)) as scratch:
        pq.write_table(table.replace_schema_metadata({_METADATA: json.dumps(about)}), scratch)


def read_summary(folder: Path, number: int, metric: str) -> Summary:
    """Only the columns that following ``metric`` needs."""
    path = summary_file(folder, number)
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        about = json.loads(file.metadata.metadata[_METADATA])
        check_format(about["format_version"], path)
        wanted = {*CELL, "folds", "splits", "rows", "n_test", "target", "nmae", metric, f"fold_{metric}"}
        cells = file.read([name for name in file.schema_arrow.names if name in wanted]).to_pandas()
    if about["format_version"] == 1:
        cells = cells.assign(rows="", n_test=np.nan)
    return Summary(number, datetime.fromisoformat(about["finished"]), about["digest"], cells)
