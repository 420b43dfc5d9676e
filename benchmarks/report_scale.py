"""Time and memory of a report at the weighted-PDL paper's size, on simulated scores."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    LEARNERS,
    peak_bytes,
    run_part,
)
from scipy import stats

from pdl_core.evaluation.methods import default_methods
from pdl_tasks.analysis.grid import KEY
from pdl_tasks.report import analyse, write_report

N_DATASETS = 231


def simulate() -> tuple[pd.DataFrame, pd.DataFrame, dict[tuple[str, str], np.ndarray]]:
    """Invented results with every column of a real run, their datasets, and anchor weights."""
    random = np.random.default_rng(0)
    names = [f"simulated_dataset_{index:03d}" for index in range(N_DATASETS)]
    levels = [names, LEARNERS, default_methods(), range(5), range(5)]
    results = pd.MultiIndex.from_product(levels, names=KEY).to_frame(index=False)
    shape = tuple(map(len, levels))

    def noise(size: float, *axes: int) -> np.ndarray:
        """Normal noise that varies along the given axes of ``shape`` only."""
        draw = random.normal(0, size, [n if axis in axes else 1 for axis, n in enumerate(shape)])
        return np.broadcast_to(draw, shape).ravel()

    method = results["method"]
    has_pairs = method.str.startswith("pdr").to_numpy()
    is_weighted = has_pairs & ~method.isin(["pdr", "pdr-full"]).to_numpy()
    gain = 0.09 * has_pairs + 0.08 * method.str.endswith("-full").to_numpy() + noise(0.015, 2) * is_weighted
    spread = noise(0.06, 1) + noise(0.06, 0, 1) + noise(0.03, 0, 2) + noise(0.04, 0, 1, 2, 3, 4)
    mae_std = 0.42 * np.exp(noise(0.5, 0) + noise(0.1, 0, 3, 4) + spread - gain)
    scale, n_rows = np.exp(noise(2, 0)), np.clip(300 * np.exp(noise(0.8, 0)), 30, 1500).round()
    n_train = (n_rows * np.where(method.str.endswith("-full"), 0.8, 0.56)).round()
    kept = np.where(is_weighted, np.clip(0.6 + noise(0.5, 2), 0.03, 1), 1)
    results = results.assign(
        status="ok",
        error=None,
        mae=mae_std * scale,
        mae_std=mae_std,
        nmae=mae_std / 5,
        mse=1.6 * (mae_std * scale) ** 2,
        r2=1 - 1.6 * mae_std**2,
        n_train=n_train,
        n_test=(0.2 * n_rows).round(),
        n_anchors=np.where(has_pairs, np.ceil(kept * n_train), np.nan),
        fit_seconds=np.exp(noise(1, 1) + noise(0.2, 2)) * np.where(has_pairs, n_train**2 / 4e4, 0.05),
        predict_seconds=np.where(has_pairs, kept * n_train / 2e3, 0.005),
        antisymmetry_error=np.where(has_pairs, 0.1 * np.exp(noise(0.5, 0, 1)), np.nan),
    )
    datasets = pd.DataFrame(
        {
            "dataset": names,
            "family": ["generator" if index % 3 == 0 else name for index, name in enumerate(names)],
            "source": "simulated",
            "n_rows": n_rows.reshape(N_DATASETS, -1)[:, 0],
            "n_features": random.integers(2, 50, N_DATASETS),
            "n_nominal": random.poisson(0.5, N_DATASETS).clip(0, 2),
        }
    )
    weights = {}
    for name in sorted(set(method[is_weighted])):
        peakedness = np.exp(random.normal(0, 2))
        weights |= {(model, name): random.gamma(1 / peakedness, peakedness, 2000) for model in LEARNERS}
    return results, datasets, weights


def report(out: Path | None = None) -> None:
    """Analyse and write 231 datasets x 7 models x 14 methods x 25 folds; --out keeps the report.

    The peer is the usual way to get the per-dataset tests alone: one call of scipy.stats.ttest_rel per
    dataset and pair, timed on a sample.
    """
    results, datasets, weights = simulate()

    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        analysis = analyse(results, datasets=datasets, weights=weights)
        analysed = time.perf_counter()
        page = write_report(analysis, out or Path(scratch), "Simulated scores")
        written = time.perf_counter()
        page_bytes = page.stat().st_size
        folder_bytes = sum(path.stat().st_size for path in page.parent.rglob("*") if path.is_file())
    peak = peak_bytes()

    sample = results["mae"].to_numpy().reshape(-1, 2, 25)[:1000]
    peer_start = time.perf_counter()
    for a, b in sample:
        stats.ttest_rel(a, b)
    n_tests = analysis.pairwise["n_datasets"].sum()
    peer = (time.perf_counter() - peer_start) / len(sample) * n_tests

    print(f"{len(results):,} rows, {len(analysis.summary)} arms, {n_tests:,} per-dataset comparisons")
    print(f"analyse {analysed - start:.1f} s, write {written - analysed:.1f} s, peak {peak / 1e9:.2f} GB")
    print(f"page {page_bytes / 1e6:.1f} MB, folder {folder_bytes / 1e6:.0f} MB")
    print(f"a SciPy loop, extrapolated: {peer:.0f} s, {peer / (written - start):.0f}x the whole report")


if __name__ == "__main__":
    run_part(__doc__, report)
