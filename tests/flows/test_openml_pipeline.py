"""An OpenML dataset through the whole pipeline, with the server and then without it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score

from tests.support.loopback import Loopback

RUN = ("--model", "KNN", "--model", "ExtraTree", "--method", "plain", "--method", "pdr")
RUN += ("--folds", 2, "--repeats", 1, "--workers", 1)


@pytest.mark.servers
def test_a_served_dataset_runs_again_offline_and_scores_as_its_float_copy(served_user):
    user = served_user
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(256, size=(40, 3)), columns=["u", "v", "target"], dtype=np.uint8)
    table.to_parquet(user.folder / "uint8.parquet")
    table.astype(float).to_csv(user.folder / "float.csv", index=False)
    arff = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in table) + "@data\n"
    server = Loopback()
    server.add_dataset(561, arff + table.to_csv(index=False, header=False), default_target_attribute="target")
    user.env["PDLAB_OPENML_SERVER"] = server.api
    try:
        user.pdlab("run", "--data", "openml:561", "--data", "openml:5", "--name", "online", *RUN, status=1)
    finally:
        server.stop()
    online = user.results("online")
    shutil.rmtree(user.home / "experiments" / "online")  # or the second run would copy its scores
    sources = ("--data", "openml:561", "--data", "float.csv", "--data", "uint8.parquet")
    user.pdlab("run", *sources, "--name", "offline", *RUN)

    offline = user.results("offline")
    assert online.loc["openml_5", "error"].str.contains("Unknown dataset").all()
    assert (online.loc["561_cpu", "status"] == "ok").all()
    for name in ("561_cpu", "float", "uint8"):
        assert_array_equal(offline.loc[name, "mae"], online.loc["561_cpu", "mae"])


@pytest.mark.servers
def test_each_dataset_runs_on_its_own_splits(served_user):
    user = served_user
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(3), columns=["u", "target"])
    table.assign(part=["train"] * 31 + ["test"] * 9).to_csv(user.folder / "fixed.csv", index=False)
    table.assign(day=range(40, 0, -1)).to_csv(user.folder / "days.csv", index=False)
    arff = "@relation r\n@attribute u real\n@attribute target real\n@data\n"
    server = Loopback()
    server.add_dataset(7, arff + table.to_csv(index=False, header=False))
    folds = list(KFold(3).split(table))
    server.add_task(30, 7, "target", {(0, fold): sides for fold, sides in enumerate(folds)})
    sources = ("fixed.csv::split=part", "days.csv::time=day", f"task:30::server={server.api}")
    try:
        user.pdlab(
            *("run", "--name", "own", *(word for source in sources for word in ("--data", source))),
            *(
                "--model",
                "sklearn.linear_model:LinearRegression",
                "--method",
                "plain-full",
                "--method",
                "pdr",
            ),
            *("--folds", 2, "--repeats", 2, "--workers", 1),
        )
    finally:
        server.stop()

    expected = {
        "fixed": [(range(31), range(31, 40))],
        "days": [(39 - train, 39 - test) for train, test in TimeSeriesSplit(2).split(table)],
        "task_30": folds,
    }
    results = user.results("own").reset_index().query("method == 'plain-full'")
    for name, splits in expected.items():
        scores = cross_val_score(
            LinearRegression(), table[["u"]], table["target"], cv=splits, scoring="neg_mean_absolute_error"
        )
        assert_allclose(results[results["dataset"] == name].sort_values("fold")["mae"], -scores)
