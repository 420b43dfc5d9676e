"""The record runs on another machine."""

import shutil

import numpy as np
import pytest
import yaml

from pdl_conf import load_config
from pdl_tasks.planning.plan import make_plan


@pytest.mark.parametrize("run_from", [".", "home"])
def test_the_record_of_a_moved_project_names_the_same_results(lab, tmp_path_factory, monkeypatch, run_from):
    (lab.folder / "sets").mkdir()
    lab.write_table("sets/c", 3)
    monkeypatch.chdir(lab.folder / run_from)
    first = lab.run(data=["a.csv", "sets"])
    assert str(lab.folder) not in first.record
    record = yaml.safe_load(first.record)
    assert [entry["source"] for entry in record["data"]] == ["a.csv", "sets"]
    assert record["recorded"]["libraries"]["numpy"] == np.__version__

    moved = shutil.copytree(lab.folder, tmp_path_factory.mktemp("colleague") / "project")
    (lab.folder / "a.csv").unlink()
    monkeypatch.chdir(moved.parent)
    record["recorded"]["libraries"]["numpy"] = "1.0"
    for place in (moved / "home/experiments/lab/config.yaml", moved / "sent.yaml"):
        place.write_text(yaml.safe_dump(record))
        again = make_plan(load_config(place), lab.experiment())
        assert not again.jobs and len(again.manifest.units) == 2
        assert f"The record was made with numpy 1.0, and this is {np.__version__}" in again.notices
