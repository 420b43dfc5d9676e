import pandas as pd
from typer.testing import CliRunner

from pdl_flows.cli import app


def test_a_declared_question_sets_published_scores_beside_a_run_and_ends_the_output(lab):
    lab.run(methods=["plain"])
    experiment, table = lab.experiment(), lab.folder / "paper.csv"
    results = experiment.export().results
    table.write_text(f"dataset,Rows,Theirs,Older\n{results['dataset'][0]},300,50.5,70.5\n")
    arguments = ["report", experiment.name, "--table", str(table), "--home", str(experiment.home.root)]
    question = ["--compare", "Older", "Theirs", "--against", results["model"][0], "--margin", "0.02"]
    done = CliRunner().invoke(app, [*arguments, *question], catch_exceptions=False)
    answers = pd.read_csv(experiment.report / "answers.csv")
    assert answers["model_a"].tolist() == ["Older", "Theirs"]
    assert answers["change_pct"][0].round(6) == (100 * (70.5 / results["mae"].mean() - 1)).round(6)
    assert done.stdout.split("\n\n")[-1].startswith("Whether Older differs from")


def test_the_experiment_may_follow_several_arms(lab):
    lab.run(methods=["plain", "pdr", "pdr-L2"])
    question = ["--compare", "pdr", "pdr-L2", "--against", "plain"]
    places = ["--home", str(lab.home.root), "--out", str(out := lab.folder / "out")]
    CliRunner().invoke(app, ["report", *question, "lab", *places], catch_exceptions=False)
    assert set(pd.read_csv(out / "answers.csv")["method_a"]) == {"pdr", "pdr-L2"}
