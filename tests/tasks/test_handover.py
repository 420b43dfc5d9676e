import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from pdl_core.errors import InputError
from pdl_tasks.archive import files_in
from pdl_tasks.handover import export_experiment, import_experiment
from pdl_tasks.home import Home

STORED = Path(__file__).parents[1] / "stored"


def share(lab, machine, **changes):
    """Run on another machine, and export."""
    lab.home = Home(lab.folder / machine).create()
    lab.run(**changes)
    export_experiment(lab.experiment(), out := lab.folder / f"{machine}.zip")
    return out


def test_shares_merge_into_the_results_of_one_whole_run(lab):
    shares = [
        share(lab, "one", data=["a.csv"], methods=["plain"]),
        share(lab, "two", data=["b.csv"]),
        share(lab, "three", data=["a.csv"], methods=["pdr-L2"]),
    ]
    share(lab, "whole", data=["a.csv", "b.csv"])
    whole = lab.experiment().export().results
    lab.home = Home(lab.folder / "merged")
    assert [import_experiment(file, lab.home)[1] for file in [*shares, shares[0]]] == [
        False,
        True,
        True,
        True,
    ]
    columns = ["dataset", "model", "method", "fold", "mae"]
    pd.testing.assert_frame_equal(lab.experiment().export().results[columns], whole[columns])
    assert lab.plan(data=["a.csv", "b.csv"]).n_due == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"protocol": {"folds": 3, "repeats": 1, "seed": 1}}, "protocol.seed"),
        ({"data": [{"source": "b.csv", "name": "a"}]}, "the data of a"),
        ({"data": ["b.csv"], "models": [{"name": "Ridge", "params": {"alpha": 3}}]}, "the settings of Ridge"),
        ({"max_pairs": 50}, "the settings of pdr-L2"),
    ],
)
def test_a_share_that_means_something_else_is_refused(lab, changes, cause):
    other = share(lab, "other", **changes)
    share(lab, "here")
    before = files_in(lab.experiment().folder), lab.experiment().manifest()
    with pytest.raises(InputError, match=f"differ in {cause},.*--name"):
        import_experiment(other, lab.home)
    assert (files_in(lab.experiment().folder), lab.experiment().manifest()) == before
    assert import_experiment(other, lab.home, "theirs")[0].manifest().units


@pytest.mark.parametrize(
    ("member", "about", "cause"),
    [
        ("../../../../stray", {}, "outside"),
        ("{folder}/stray", {}, "outside"),
        ("note", {"experiment": "../stray"}, "cannot name an experiment"),
        ("note", {"format_version": 99}, "upgrade pdlab"),
        ("note", {"format_version": None}, "not written by pdlab"),
    ],
)
def test_a_bad_file_is_refused_and_writes_nothing(lab, member, about, cause):
    file = share(lab, "other")
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(member.format(folder=lab.folder), "text")
        archive.comment = json.dumps(json.loads(archive.comment) | about).encode()
    with pytest.raises(InputError, match=cause):
        import_experiment(file, home := Home(lab.folder / "here"))
    assert [path for path in home.root.rglob("*") if path.is_file()] == list(lab.folder.rglob("stray")) == []


@pytest.mark.parametrize("sample", sorted(STORED.glob("export-*")), ids=lambda path: path.name)
def test_a_stored_export_opens_whole(sample, tmp_path):
    experiment, _ = import_experiment(sample / "lab.zip", Home(tmp_path))
    stored = pd.read_parquet(experiment.results)
    assert list(experiment.export().results["mae"]) == list(stored["mae"]) and len(stored) == 6


def test_the_commands_keep_mlflow_in_step(lab, capsys):
    from mlflow import MlflowClient

    from pdl_flows.cli import experiments

    file, home = share(lab, "other"), Home(lab.folder / "here")
    experiments.import_file(file, None, home.address)
    client = MlflowClient(f"sqlite:///{home.mlflow_db}")
    ids = [client.get_experiment_by_name("lab").experiment_id]
    assert len(client.search_runs(ids, "tags.kind = 'result'")) == 2
    assert (home.experiments / "lab/report/index.html").exists()
    capsys.readouterr()
    experiments.list_experiments(home.address)
    assert capsys.readouterr().out.split()[-7] == "lab"
    with pytest.raises(InputError, match="lab"):
        experiments.remove("lap", home.address)
    experiments.remove("lab", home.address)
    assert list(client.search_runs(ids)) == list(home.experiments.iterdir()) == []


def test_a_share_from_another_version_of_a_library_is_refused(lab):
    other = share(lab, "other", methods=["pdr-L2"])
    share(lab, "here", methods=["plain"])
    manifest = lab.experiment().manifest()
    manifest.units[0].versions["scikit-learn"] = "0.1"
    lab.experiment().write_plan(manifest)
    with pytest.raises(InputError, match="the version of scikit-learn"):
        import_experiment(other, lab.home)
