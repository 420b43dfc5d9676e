"""The page that ``pdlab ui`` opens, in a real browser."""

import contextlib
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.pairwise import WEIGHTINGS
from pdl_tasks.tracking import embedded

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
    for work in plan.work:
        level = rng.uniform(1, 1.1) * (1 if work.unit.model == "GradientBoosting" else 1.5)
        for job in work.jobs:
            results = {}
            for method, factor in factors.items():
                costs = {"n_train": 14, "n_anchors": rng.integers(3, 15), "fit_seconds": rng.uniform(1, 2)}
                results[method] = MethodResult({"mae": level * factor, "nmae": level * factor / 20} | costs)
            experiment.folds.add(work.unit, job.task.repeat, job.task.fold, FoldResult(results))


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


def test_the_first_page_shows_every_weighting_and_the_best_one(lab):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    plant_scores(lab)
    assert lab.summarise().tracking_error is None

    with pdlab_ui(lab.home) as address, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(90_000)

        def on_screen(locator):
            playwright.expect(locator).to_be_in_viewport(ratio=1, timeout=90_000)

        page.goto(address)
        figures = page.locator(".js-plotly-plot").first.locator(".bartext")
        playwright.expect(figures).to_have_count(11, timeout=90_000)
        page.screenshot(path=lab.folder / "first-page.png")
        names = page.locator(".ag-row").get_by_role("link")
        for name in [*WEIGHTINGS, "unweighted"]:
            link = names.get_by_text(f"{name} / GradientBoosting", exact=True).first
            playwright.expect(link).to_be_in_viewport(ratio=0.4)  # a long name loses its end
        for figure in figures.all():
            on_screen(figure)
        top = min(figures.all(), key=lambda figure: figure.bounding_box()["y"])
        assert top.text_content() == "-8.00"
        assert (
            min(names.all(), key=lambda name: name.bounding_box()["y"])
            .inner_text()
            .startswith("OrderedVoting")
        )
        on_screen(page.get_by_text("Best: OrderedVoting −8.00%, p="))
        assert page.locator(".js-plotly-plot").first.bounding_box()["width"] > 750

        page.get_by_role("button", name="Weightings of GradientBoosting").click()
        page.get_by_role("menu").get_by_text("Weightings of all learners").click()
        on_screen(page.get_by_role("columnheader", name="p_holm").first)

        description = embedded.find_experiment(lab.home, "lab")[1]["mlflow.note.content"]
        page.goto(address.split("#")[0] + re.search(r"main figures\]\((.*?)\)", description)[1])
        page.wait_for_function("document.querySelector('img[src*=change_vs_pdr]')?.naturalWidth > 0")
