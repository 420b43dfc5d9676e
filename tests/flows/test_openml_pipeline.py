"""An OpenML dataset through the whole pipeline, with the server and then without it."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

Loopback = runpy.run_path(str(Path(__file__).parents[1] / "support" / "loopback.py"))["Loopback"]
RUN = ("--model", "KNN", "--model", "ExtraTree", "--method", "plain", "--method", "pdr")
RUN += ("--folds", 2, "--repeats", 1, "--workers", 1)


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
    # Each experiment has its own results, so the second run computes its scores anew.
    sources = ("--data", "openml:561", "--data", "float.csv", "--data", "uint8.parquet")
    user.pdlab("run", *sources, "--name", "offline", *RUN)

    online, offline = user.results("online"), user.results("offline")
    assert online.loc["openml_5", "error"].str.contains("Unknown dataset").all()
    assert (online.loc["561_cpu", "status"] == "ok").all()
    for name in ("561_cpu", "float", "uint8"):
        assert_array_equal(offline.loc[name, "mae"], online.loc["561_cpu", "mae"])
