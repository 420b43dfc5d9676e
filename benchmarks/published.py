"""Auto through ``pdlab run`` on fixed splits, beside published figures and rivals."""

import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from common import (
    DATA,
    peak_bytes,
    run_part,
    split,
)
from scipy.stats import wilcoxon
from sklearn.ensemble import RandomForestRegressor

from pdl_core import AutoDifferenceRegressor
from pdl_core.molecules import chemistry, fingerprints

HOME = Path("pdlab-home")


def run(
    name: str, tables: list[Path], models: list[str], home: Path, method: str = "plain-full"
) -> pd.DataFrame:
    command = [sys.executable, "-m", "pdl_flows.cli", "run", "--name", name, "--home", str(home)]
    command += [
        *(f"--data={path}::split=split" for path in tables),
        *(f"--model={model}" for model in models),
    ]
    command += ["--target=target", f"--method={method}", "--workers=1"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return pd.read_parquet(home / "experiments" / name / "results.parquet")


def beside_published(results: pd.DataFrame, data: Path) -> None:
    ours = results.set_index("dataset")["mse"] ** 0.5
    published = pd.read_csv(data / "molecules_published.csv").query("dataset in @ours.index")
    published["method"] = published["algorithm"] + " on " + published["descriptor"]
    theirs = published.pivot(index="dataset", columns="method", values="rmse")
    best = theirs.mean().idxmin()
    table = pd.DataFrame({"Auto": ours, best: theirs[best], "best on each set": theirs.min(axis=1)})
    print(pd.concat([table, table.mean().to_frame("mean RMSE").T]).round(3).to_string())
    print(f"Lower than {best} on {(table['Auto'] < table[best]).sum()} of {len(table)} sets.", flush=True)


def molecules(data: Path = DATA, home: Path = HOME) -> None:
    """The six MoleculeACE sets of the design, on their published splits."""
    beside_published(run("molecules", sorted(data.glob("molecules/*.csv")), ["Auto"], home), data)


def report_only(data: Path = DATA, home: Path = HOME) -> None:
    """The other MoleculeACE sets and Matbench's steels, on their published splits."""
    results = run("report-only", sorted(data.glob("report_only/**/*.csv")), ["Auto"], home)
    beside_published(results[results["dataset"] != "steels"], data)
    print(f"steels: MAE {results.loc[results['dataset'] == 'steels', 'mae'].mean():.2f}")


def with_splits(data: Path, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for path in (data / "real").glob("*.csv"):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        is_train = table.index.isin(split(len(table))[0])
        table.assign(split=np.where(is_train, "train", "test")).to_csv(folder / path.name, index=False)
    return sorted(folder.glob("*.csv"))


def rivals(data: Path = DATA, home: Path = HOME, autogluon: Path | None = None) -> None:
    """The real tables, against default CatBoost, ExtraTrees, pdr-L2 and, given its Python, AutoGluon."""
    tables = with_splits(data, home / "real")
    plain = run("rivals", tables, ["Auto", "CatBoost", "ExtraTrees"], home)
    weighted = run("weighted", tables, ["ExtraTrees"], home, "pdr-L2")
    results = pd.concat([plain, weighted.assign(model="pdr-L2")])
    if autogluon:
        scores = home / "autogluon.json"
        subprocess.run(
            [autogluon, Path(__file__).with_name("autogluon_rival.py"), scores, *tables], check=True
        )
        theirs = pd.DataFrame(json.loads(scores.read_text())).T.reset_index(names="dataset")
        results = pd.concat([results, theirs.assign(model="AutoGluon")])
    mae, seconds = (
        results.pivot(index="dataset", columns="model", values=name) for name in ("mae", "fit_seconds")
    )
    summary = {
        "Auto's MAE over it": np.exp(np.log(mae.rdiv(mae["Auto"], axis=0)).mean()),
        f"Auto is lower, of {len(mae)}": mae.gt(mae["Auto"], axis=0).sum(),
        "Wilcoxon's p": mae.drop(columns="Auto").apply(
            lambda rival: wilcoxon(np.log(rival / mae["Auto"])).pvalue
        ),
        "seconds a fit, median": seconds.median(),
        "mean": seconds.mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string(), flush=True)


def molecule_cost(data: Path = DATA) -> None:
    """The time and memory of 3,000 molecules, beside a default random forest on Morgan counts.

    They are the six sets' molecules together, each with its potency less its own set's mean.
    """
    sets = [pd.read_csv(path) for path in sorted((data / "molecules").glob("*.csv"))]
    table = pd.concat([one.assign(target=one["target"] - one["target"].mean()) for one in sets])
    table = table.drop_duplicates("smiles").sample(3000, random_state=0)
    start = perf_counter()
    AutoDifferenceRegressor(random_state=0).fit(table[["smiles"]], table["target"])
    ours, memory = perf_counter() - start, peak_bytes()
    counts = fingerprints.unpack(np.array([chemistry.fingerprint(text) for text in table["smiles"]]))
    start = perf_counter()
    RandomForestRegressor(random_state=0).fit(counts, table["target"])
    theirs = perf_counter() - start
    print(
        f"{ours:.0f} s, {ours / theirs:.1f} times the forest's {theirs:.0f} s; at most {memory / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    run_part(__doc__, molecules, report_only, rivals, molecule_cost)
