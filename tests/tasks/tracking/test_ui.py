"""The page that ``pdlab ui`` opens, in a real browser."""

import contextlib
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pdl_core.evaluation.results import FoldResult, MethodResult

pytestmark = pytest.mark.servers

WIDTHS = [round(0.1 * n, 1) for n in range(1, 19)]
METHODS = ["pdr", "pdr-full", *(f"pdr-L2:l2={width}" for width in WIDTHS)]
LOOPBACK_ONLY = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def plant_scores(lab, methods, folds):
    """Six datasets, on which each method's error is 1% below that of the one before it."""
    for seed in range(6):
        lab.write_table(f"set{seed}", seed)
    config = {"data": [f"set{seed}.csv" for seed in range(6)], "weightings": {"L2": {"l2": WIDTHS}}}
    plan = lab.plan(
        **config, methods=methods, protocol={"folds": folds, "repeats": 1}, tracking={"artifacts": False}
    )
    experiment, rng = lab.experiment(), np.random.default_rng(0)
    plan.begin(experiment)
    for pending in plan.pending:
        for job in pending.jobs:
            errors = {name: 0.99 ** METHODS.index(name) * rng.normal(1, 0.01) for name in methods}
            results = {name: MethodResult({"mae": mae, "nmae": mae / 20}) for name, mae in errors.items()}
            experiment.folds.add(pending.dataset_model, job.task.repeat, job.task.fold, FoldResult(results))
    assert lab.catch_up() is None
    outcome = lab.summarise()
    assert outcome.tracking_error is None
    return outcome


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


def assert_shows_the_answer(page, outcome):
    """The verdict, and in the figure each question's arm and change, as the report's file has them."""
    report = page.frame_locator("iframe#html").locator("body")
    report.get_by_text("datasets").first.wait_for()
    text = " ".join(report.inner_text().replace("−", "-").split())
    assert " ".join(outcome.verdict).replace("−", "-") in text
    for answer in pd.read_csv(outcome.page.with_name("answers.csv")).itertuples():
        change = f"{answer.change_pct:+.1f}%"
        assert answer.method_a in text and change in text


def listed_runs(page):
    names = page.locator(".ag-pinned-left-cols-container .ag-row").get_by_role("link")
    names.first.wait_for()
    return [name.inner_text() for name in sorted(names.all(), key=lambda name: name.bounding_box()["y"])]


def test_the_answer_survives_reload_and_back_and_follows_the_config(lab):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    outcome = plant_scores(lab, METHODS, folds=2)
    assert len(outcome.summary) == 20

    with pdlab_ui(lab.home) as address, playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1440, "height": 1300})
        page.set_default_timeout(60_000)
        page.goto(address)
        assert_shows_the_answer(page, outcome)
        page.screenshot(path=lab.folder / "answer.png")
        page.reload()
        assert_shows_the_answer(page, outcome)

        page.get_by_role("link", name="Runs", exact=True).first.click()
        arms = [f"{method} / Ridge" for method in outcome.summary["method"]]
        assert listed_runs(page) == ["Answer: lab", *arms]
        page.reload()
        assert listed_runs(page) == ["Answer: lab", *arms]
        page.go_back()
        assert_shows_the_answer(page, outcome)

        outcome = plant_scores(lab, METHODS[:3], folds=3)
        page.reload()
        page.get_by_text("OUTDATED Answer: lab").first.wait_for()
        page.get_by_role("link", name="Runs", exact=True).first.click()
        assert listed_runs(page) == [
            "Answer: lab",
            *(f"{method} / Ridge" for method in outcome.summary["method"]),
        ]
        page.get_by_role("link", name="Answer: lab").click()
        page.get_by_text(outcome.verdict[0]).first.wait_for()
        page.wait_for_function("document.querySelector('img[src*=answer]')?.naturalWidth > 0")
