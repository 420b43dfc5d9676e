"""The two papers' experiments, once they have been run as docs/results.md lists them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pdll
import typer
from common import (
    DATA,
    LEARNERS,
    Gather,
    Learners,
    Results,
    learner,
    run_part,
)

from pdl_core.data import Dataset, DataSpec, TableEncoder, load
from pdl_core.evaluation.splits import Split, Splitter
from pdl_core.pairwise import PAPER_WEIGHTINGS
from pdl_tasks.analysis import words
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment

COMPARED = (("pdr", "plain"), ("pdr-L2", "pdr"), ("pdr-L2", "pdr-full"), ("pdr-KLD", "pdr-L2"))
MEANS = Path(__file__).resolve().parents[1] / "docs" / "results"
FOLD = ["dataset", "model", "repeat", "fold"]


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def reported(experiment: Experiment, name: str) -> pd.DataFrame:
    return pd.read_csv(experiment.report / "tables" / f"{name}.csv")


def change(share: float) -> str:
    return f"{share:+.1%}".replace("-", "−")


def show_contrast(title: str, table: pd.DataFrame) -> None:
    header = ["Learner", "Wins–losses", "Paper's test", "Corrected test", "MAE", "Change", "p", "p by family"]
    rows = (
        (
            row["model_a"],
            *(f"{row[f'{kind}_a']}–{row[f'{kind}_b']}" for kind in ("wins", "paper_wins", "corrected_wins")),
            f"{row['mean_mae_std_b']:.3f} → {row['mean_mae_std_a']:.3f}",
            change(row["effect"]),
            words.p_value(row["p_holm"]),
            words.p_value(row["family_p_holm"]),
        )
        for row in table.sort_values("model_a").to_dict("records")
    )
    show(title, header, rows)


def weighted_pdl(experiment: Experiment, results: pd.DataFrame) -> None:
    show_contrast("pdr against plain (table 1)", reported(experiment, "pdr_vs_base"))
    show_contrast("pdr-full against plain-full", reported(experiment, "pdr_vs_base_full"))
    show_contrast("pdr-L2 against pdr (table 2)", reported(experiment, "weighted_vs_pdr"))
    against_full = reported(experiment, "weighted_vs_full")
    show_contrast("pdr-L2 against pdr-full", against_full.query("method_a == 'pdr-L2'"))
    print(
        f"\nOf {len(against_full)} weighted arms, {(against_full['effect'] > 0).sum()} are behind pdr-full, "
        f"{(against_full['better'] == 'b').sum()} of them significantly."
    )

    folds = results.pivot(index=FOLD, columns="method", values="mae_std")
    means = folds.groupby(["dataset", "model"]).mean()
    weightings = reported(experiment, "weightings").set_index("method")
    firsts = folds[weightings.index].rank(axis=1, method="min") == 1
    changes = np.expm1(np.log(means.div(means["pdr"], axis=0)).mean())
    anchors = (results["n_anchors"] / results["n_train"]).groupby(results["method"]).mean()
    show(
        "The weightings (figure 3)",
        [
            "Weighting",
            "Mean rank",
            "p against the first",
            "First in folds",
            "Change from pdr",
            "Anchors kept",
        ],
        (
            (
                method.removeprefix("pdr-"),
                f"{row['mean_rank']:.2f}",
                words.p_value(row["vs_first_p_holm"]),
                f"{firsts[method].mean():.0%}",
                change(changes[method]),
                f"{anchors[method]:.0%}",
            )
            for method, row in weightings.iterrows()
        ),
    )
    best = means[weightings.index].rank(axis=1).groupby("model").mean().idxmin(axis=1)
    print("\nThe best weighting of each learner:", best.to_dict())

    is_fri = means.index.get_level_values("dataset").str.contains("fri_c")
    for a, b in (("pdr", "plain"), ("pdr", "plain-full"), ("pdr-L2", "pdr"), ("pdr-L2", "pdr-full")):
        logs = np.log(means[a] / means[b])
        print(
            f"{a} against {b}: lower in {(folds[a] < folds[b]).mean():.0%} of folds and "
            f"{(logs < 0).mean():.0%} of dataset x learner means; {change(np.expm1(logs[is_fri].mean()))} on "
            f"fri_c, {change(np.expm1(logs[~is_fri].mean()))} elsewhere"
        )
    summary = pd.read_csv(experiment.report / "ranks.csv")[["model", "method", "mean_rank", "score"]]
    print("\nThe best arms:", summary.head(5).to_string(), sep="\n")
    papers_arms = summary[~summary["method"].str.endswith("-full")]
    print("Of the paper's arms:", papers_arms.head(3).to_string(), sep="\n")


def by_dataset(experiment: Experiment, results: pd.DataFrame) -> None:
    means = results.pivot_table("mse", "dataset", "model", sort=False)
    sizes = results.groupby("dataset")["n_train"].mean()
    show(
        "MSE",
        ["Dataset", *means.columns],
        (
            (name, *(("**{}**" if x == row.min() else "{}").format(words.number(x, 3)) for x in row))
            for name, row in means.loc[sizes.sort_values(kind="stable").index].iterrows()
        ),
    )


def with_interval(row: pd.Series, form: Callable[[float], str]) -> str:
    return words.interval(form, *row[["estimate", "low", "high"]])


def median_r2(experiment: Experiment, results: pd.DataFrame) -> None:
    means = results.pivot_table("r2", "dataset", "model")
    is_fri = means.index.str.contains("fri_c")
    ranking = reported(experiment, "ranking").set_index("model")
    show(
        "Median R²",
        [
            "Model",
            f"All {len(means)}",
            f"{is_fri.sum()} fri_c",
            f"{(~is_fri).sum()} others",
            "Mean rank",
            "p",
        ],
        (
            (
                model,
                with_interval(row, lambda x: f"{x:.3f}"),
                f"{means.loc[is_fri, model].median():.3f}",
                f"{means.loc[~is_fri, model].median():.3f}",
                f"{ranking.loc[model, 'mean_rank']:.2f}",
                words.p_value(ranking.loc[model, "vs_first_p_holm"]),
            )
            for model, row in reported(experiment, "median_r2").set_index("model").iterrows()
        ),
    )
    print("\nMean rank without fri_c:", (-means[~is_fri]).rank(axis=1).mean().round(2).to_dict())


def solved_share(experiment: Experiment, results: pd.DataFrame) -> None:
    shares = reported(experiment, "solved_share")
    cells = shares.assign(cell=shares.apply(with_interval, axis=1, form=lambda x: f"{x:.0%}"))
    table = cells.pivot(index="model", columns="noise", values="cell")
    show("Problems with R² > 0.999", ["Model", *(f"Noise {n:g}" for n in table)], table.itertuples())


EXPERIMENTS = {
    "wpdl-250": weighted_pdl,
    "wpdl-1000": weighted_pdl,
    "dnnr-base": by_dataset,
    "dnnr-pmlb": median_r2,
    "dnnr-samples": by_dataset,
    "dnnr-feynman": solved_share,
}


def write_means(experiment: Experiment, results: pd.DataFrame) -> None:
    """A column per method where there are several, else per model."""
    metric = experiment.manifest().analysis["metric"]
    index, columns = (FOLD[:2], "method") if results["method"].nunique() > 1 else ("dataset", "model")
    MEANS.mkdir(exist_ok=True)
    means = results.pivot_table(metric, index, columns, sort=False)
    means.to_csv(MEANS / f"{experiment.name}.csv", float_format="%.6g")


def tables(names: Annotated[list[str] | None, typer.Argument()] = None, home: Path | None = None) -> None:
    """Print each experiment's tables as Markdown, and write its means to docs/results/NAME.csv.

    The tests and intervals are those of the experiment's own report.
    """
    for name in names or EXPERIMENTS:
        experiment = Experiment(Home.at(home), name)
        n_rows = experiment.manifest().n_rows
        results = pd.read_parquet(experiment.results).query("status == 'ok'")
        if len(results) < n_rows:
            raise SystemExit(f"{name} has {len(results):,} of its {n_rows:,} results; run it again first")
        print(f"\n# {name}")
        EXPERIMENTS[name](experiment, results)
        write_means(experiment, results)


def pdll_errors(name: str, dataset: Dataset, split: Split) -> dict[str, float]:
    """MAE on the standardised target, by method."""
    y, errors = (dataset.y - dataset.y.mean()) / dataset.y.std(), {}
    for suffix, rows in (("", split.train), ("-full", split.full)):
        X = TableEncoder().fit(dataset.X.iloc[rows]).transform(dataset.X)
        base = learner(name).set_params(random_state=0)
        pair = pdll.PairwiseDifferenceRegressor(base, max_pairs=None, max_anchors=None)
        predictions = {f"pdr{suffix}": pair.fit(X[rows], y[rows]).predict(X[split.test])}
        if not suffix:
            held = split.validation
            for weighting in PAPER_WEIGHTINGS:
                pair.learn_anchor_weights(X[held], y[held], method=weighting, enable_warnings=False)
                predictions[f"pdr-{weighting}"] = pair.predict(X[split.test])
            predictions["plain"] = base.fit(X[rows], y[rows]).predict(X[split.test])
        errors |= {key: float(np.abs(np.ravel(p) - y[split.test]).mean()) for key, p in predictions.items()}
    return errors


def ratio(a: pd.Series, b: pd.Series) -> str:
    logs = np.log(a / b)
    return f"{np.exp(logs.mean()):.3f} ± {logs.sem():.3f}"


def l2_first(folds: pd.DataFrame) -> float:
    """The share of folds in which no weighting beats L2."""
    return float((folds["pdr-L2"] <= folds[[f"pdr-{name}" for name in PAPER_WEIGHTINGS]].min(axis=1)).mean())


def beside_pdll(
    data: Path = DATA,
    experiment_name: str = "wpdl-250",
    home: Path | None = None,
    max_rows: int = 100,
    n_folds: int = 3,
    learners: Learners = LEARNERS,
    results: Gather = None,
) -> None:
    """Run pdll, the authors' package, on the first folds of a finished experiment on PMLB's sets.

    Both sides have the same rows and features, and their own random numbers. Figures are geometric means,
    over the datasets, of the ratio of two MAEs.
    """
    experiment, measured = Experiment(Home.at(home), experiment_name), Results(results)
    manifest, stored = experiment.manifest(), pd.read_parquet(experiment.results)
    splitter = Splitter(
        **{key: value for key, value in manifest.protocol.items() if key not in ("repeats", "replicates")}
    )
    datasets = [
        load(DataSpec(f"pmlb:{name}", folder=str(data / "pmlb")), Path())
        for name, record in manifest.datasets.items()
        if record.n_rows <= max_rows
    ]
    print(f"{len(datasets)} datasets x {n_folds} folds; ± is one standard error")
    for name in learners:
        folds = {
            (dataset.name, fold): measured.measure(
                f"{name}, {dataset.name}, {fold}",
                pdll_errors,
                *(name, dataset, splitter.split(len(dataset.y), None, 0, fold)),
            )
            for dataset in datasets
            for fold in range(n_folds)
        }
        their_folds = pd.DataFrame(folds).T
        first_repeat = stored.query("model == @name and repeat == 0")
        our_folds = first_repeat.pivot_table("mae_std", ["dataset", "fold"], "method").loc[their_folds.index]
        ours, theirs = (side.groupby(level=0).mean() for side in (our_folds, their_folds))
        print(name)
        for method in ("pdr", "pdr-L2", "pdr-full"):
            print(f"  {method}, ours over pdll's: {ratio(ours[method], theirs[method])}")
        for a, b in COMPARED:
            print(f"  {a} over {b}: ours {ratio(ours[a], ours[b])}, pdll {ratio(theirs[a], theirs[b])}")
        print(f"  L2 is first in: ours {l2_first(our_folds):.0%} of folds, pdll {l2_first(their_folds):.0%}")


if __name__ == "__main__":
    run_part(__doc__, tables, beside_pdll)
