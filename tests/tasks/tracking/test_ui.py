"""The page that ``pdlab ui`` opens, in a real browser."""

import contextlib
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.pairwise import WEIGHTINGS

pytestmark = pytest.mark.servers

LEARNERS = ["Bagging", "DecisionTree", "ExtraTree", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"]
LEARNERS += ["RandomForest"]
METHODS = ["plain", "pdr", *(f"pdr-{name}" for name in WEIGHTINGS), "plain-full", "pdr-full"]
LOOPBACK_ONLY = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def plant_scores(lab):
    """Seven learners x 14 methods, of which GradientBoosting is best, and OrderedVoting by 8%."""
    for seed in range(6):
        lab.write_table(f"set{seed}", seed)
    plan = lab.plan(data=[f"set{seed}.csv" for seed in range(6)], models=LEARNERS, methods=METHODS)
    experiment, rng = lab.experiment(), np.random.default_rng(0)
    experiment.begin_run(plan.manifest)
    factors = dict(zip(METHODS, np.linspace(1.04, 0.95, 14), strict=True)) | {
        "pdr": 1,
        "pdr-OrderedVoting": 0.92,
    }
    for work in plan.pending:
        level = rng.uniform(1, 1.1) * (1 if work.dataset_model.model == "GradientBoosting" else 1.5)
        for job in work.jobs:
            results = {}
            for method, factor in factors.items():
                costs = {"n_train": 14, "n_anchors": rng.integers(3, 15), "fit_seconds": rng.uniform(1, 2)}
                results[method] = MethodResult({"mae": level * factor, "nmae": level * factor / 20} | costs)
            experiment.folds.add(work.dataset_model, job.task.repeat, job.task.fold, FoldResult(results))


@contextlib.contextmanager
def pdlab_ui(home):
    """The address that the command prints."""
    command = [sys.executable, "-P", "-m", "pdl_flows.cli", "ui", "--port", "0", "--home", home.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            ui.stdout.readline()
            yield ui.stdout.readline().split()[-1]
        finally:
            ui.terminate()


def test_the_first_page_shows_the_answer_and_its_figure(lab):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    plant_scores(lab)
    outcome = lab.summarise()
    assert outcome.tracking_error is None

    with pdlab_ui(lab.home) as address, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(90_000)

        page.goto(address)
        page.get_by_text(outcome.verdict[0]).first.wait_for()
        page.wait_for_function("document.querySelector('img[alt=\"The answer\"]')?.naturalWidth > 0")
