"""Auto through ``pdlab run`` on fixed splits, beside published figures and rivals.

    python benchmarks/published.py [DATA] --only molecules report-only rivals molecule-cost --home DIR

molecules and report-only: MoleculeACE's sets and Matbench's steels, on their published splits.
rivals: the real tables, split as in auto_quality.py, against default CatBoost and, with --autogluon, AutoGluon.
molecule-cost: the time and memory of 3,000 molecules, beside a default random forest on Morgan counts.
"""

import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from auto_quality import split
from common import parser, peak_bytes
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from pdl_core import AutoDifferenceRegressor
from pdl_core.molecules import chemistry, fingerprints


def run(name: str, tables: list[Path], models: list[str], home: Path, workers: int) -> pd.DataFrame:
    command = [sys.executable, "-m", "pdl_flows.cli", "run", "--name", name, "--home", str(home)]
    command += [
        *(f"--data={path}::split=split" for path in tables),
        *(f"--model={model}" for model in models),
    ]
    command += ["--target=target", "--method=plain-full", f"--workers={workers}"]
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


def with_splits(data: Path, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for path in (data / "real").glob("*.csv"):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        is_train = table.index.isin(split(len(table))[0])
        table.assign(split=np.where(is_train, "train", "test")).to_csv(folder / path.name, index=False)
    return sorted(folder.glob("*.csv"))


def rivals(tables: list[Path], home: Path, workers: int, autogluon: Path | None) -> None:
    results = run("rivals", tables, ["Auto", "CatBoost"], home, workers)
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
        "seconds a fit": seconds.mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string(), flush=True)


def molecule_cost(data: Path) -> None:
    """The six sets' molecules together, each with its potency less its own set's mean."""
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


def main() -> None:
    command = parser(__doc__)
    parts = ["molecules", "report-only", "rivals", "molecule-cost"]
    command.add_argument("--only", nargs="+", choices=parts, required=True)
    command.add_argument("--home", type=Path, default=Path("pdlab-home"))
    command.add_argument("--workers", type=int, default=1)
    command.add_argument("--autogluon", type=Path, help="the Python of an environment that has AutoGluon")
    command.add_argument("--every", type=int, default=1, help="for rivals, take only every so many tables")
    args = command.parse_args()
    data, where = args.data, (args.home, args.workers)
    if "molecule-cost" in args.only:
        with threadpool_limits(1):
            molecule_cost(data)
    if "molecules" in args.only:
        beside_published(run("molecules", sorted(data.glob("molecules/*.csv")), ["Auto"], *where), data)
    if "report-only" in args.only:
        tables = sorted(data.glob("report_only/**/*.csv"))
        results = run("report-only", tables, ["Auto"], *where)
        beside_published(results[results["dataset"] != "steels"], data)
        print(f"steels: MAE {results.loc[results['dataset'] == 'steels', 'mae'].mean():.2f}")
    if "rivals" in args.only:
        rivals(with_splits(data, args.home / "real")[:: args.every], *where, args.autogluon)


if __name__ == "__main__":
    main()
