"""The tables of docs/results.md, from the experiments that the page lists.

    python benchmarks/paper_results.py [NAME ...] [--home DIR]

Prints each experiment's tables as Markdown, and writes its per-dataset means to docs/results/NAME.csv.
The tests and intervals are those of the experiment's own report.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser

from pdl_tasks.analysis import words
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment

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


def main() -> None:
    command = parser(__doc__, data=False)
    command.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXPERIMENTS)}")
    command.add_argument("--home", type=Path)
    arguments = command.parse_args()
    for name in arguments.names or EXPERIMENTS:
        experiment = Experiment(Home.at(arguments.home), name)
        n_rows = experiment.manifest().n_rows
        results = pd.read_parquet(experiment.results).query("status == 'ok'")
        if len(results) < n_rows:
            raise SystemExit(f"{name} has {len(results):,} of its {n_rows:,} results; run it again first")
        print(f"\n# {name}")
        EXPERIMENTS[name](experiment, results)
        write_means(experiment, results)


if __name__ == "__main__":
    main()
