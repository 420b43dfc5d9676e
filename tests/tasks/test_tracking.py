import pandas as pd
import pytest
from mlflow.entities import ViewType

from pdl_tasks.aggregation import report_experiment, track_summary
from pdl_tasks.home import Home
from pdl_tasks.tracking import open_experiment
from pdl_tasks.tracking.mirror import Mirror


def catch_up(lab):
    manifest = lab.experiment().manifest()
    mirror = Mirror(lab.experiment(), manifest)
    mirror.add(manifest.units)
    assert mirror.finish() is None


def test_mlflow_mirrors_the_store_without_duplicates(lab):
    lab.home = Home(lab.folder / "my home? 100%").create()
    client, experiment_id = open_experiment(lab.home, "lab")
    assert lab.home.mlflow_db.exists()

    def runs(kind="result", view=ViewType.ACTIVE_ONLY):
        return client.search_runs([experiment_id], f"tags.kind = '{kind}'", view)

    lab.run(first_folds=1)
    catch_up(lab)
    client.delete_tag(runs()[0].info.run_id, "pdlab.digest")  # as a crash in the middle leaves it
    catch_up(lab)
    lab.run()
    catch_up(lab)
    catch_up(lab)
    assert len(runs(view=ViewType.ALL)) == 2

    run = next(run for run in runs() if run.data.params["weighting"] == "L2")
    stored = lab.experiment().export().results.query("method == 'pdr-L2'")["mae"]
    history = sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, "fold_mae"))
    assert history == list(enumerate(stored))
    assert (run.data.metrics["mae"], run.data.metrics["mae_sem"]) == pytest.approx(
        (stored.mean(), stored.sem())
    )
    assert {"dataset": "a", "model": "Ridge", "seed": "11"}.items() <= run.data.params.items()
    assert run.data.params["data_hash"] and run.data.tags["version.scikit-learn"]
    folder = client.download_artifacts(run.info.run_id, "", str(lab.folder))
    predictions = pd.read_csv(f"{folder}/predictions.csv")
    errors = (predictions["prediction"] - predictions["truth"]).abs().groupby(predictions["fold"]).mean()
    assert list(errors) == pytest.approx(list(stored))
    assert list(pd.read_csv(f"{folder}/anchor_weights.csv").groupby("fold")["weight"].sum()) == pytest.approx(
        [1] * 3
    )

    for _ in range(2):
        outcome = track_summary(lab.experiment(), report_experiment(lab.experiment(), {}))
    assert {run.data.params["method"]: run.data.metrics["mean_rank"] for run in runs("summary")} == dict(
        zip(outcome.summary["method"], outcome.summary["mean_rank"], strict=True)
    )
    assert (len(runs("summary", ViewType.ALL)), len(runs("report"))) == (2, 1)

    track_summary(lab.experiment(), report_experiment(lab.experiment(), {"metric": "r2"}))
    assert [run.data.params["metric"] for run in runs("summary") + runs("report")] == ["r2"] * 3

    lab.run(models=[{"name": "Ridge", "params": {"alpha": 50}}])
    catch_up(lab)
    assert [run.data.params["model.alpha"] for run in runs()] == ["50", "50"]
