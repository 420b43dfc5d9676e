import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

from pdl_conf import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_examples(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_python_example_learns(capsys):
    run_examples("README.md")
    assert float(capsys.readouterr().out) > 0.5


def test_the_readmes_spreadsheet_commands_run():
    heat = np.random.default_rng(0).uniform(40, 200, 50).round(1)
    runs = pd.DataFrame({"heat": heat, "catalyst": 25 * ["Ni", "Pd"], "yield": 0.3 * heat + 25 * [0, 20]})
    runs[:45].to_csv("done.csv", index=False)
    runs[45:].drop(columns="yield").to_csv("new.csv", index=False)
    for line in blocks("README.md", "sh")[1].splitlines():
        _, *arguments = shlex.split(line, comments=True)
        subprocess.run([sys.executable, "-m", "pdl_flows.cli", *arguments], check=True)
    np.testing.assert_allclose(pd.read_csv("predictions.csv")["prediction"], runs["yield"][45:], rtol=0.05)
    np.testing.assert_allclose(pd.read_csv("changes.csv")["difference"], [0, 20, 0, 20, 0], atol=1)
    assert pd.read_csv("next.csv")["catalyst"][0] == "Pd"


def test_the_api_pages_examples_have_the_shapes_that_it_states():
    names = run_examples("docs/api.md")
    assert names["pdr"].predict_per_anchor(names["X_test"]).shape == (30, 60)
    assert names["dnnr"].feature_scales_.shape == (6,)
    assert names["bounds"].shape == (5, 2)


def test_the_example_config_loads():
    Path("sales.yaml").write_text(blocks("docs/configuration.md", "yaml")[0])
    assert len(load_config("sales.yaml").models) == 4


@pytest.mark.parametrize("name", ["wpdl-250", "wpdl-1000"])
@pytest.mark.parametrize(("a", "b"), [("pdr", "plain"), ("pdr-L2", "pdr"), ("pdr-L2", "pdr-full")])
def test_the_results_page_agrees_with_the_tables_of_means(name, a, b):
    page = (ROOT / "docs/results.md").read_text().replace("−", "-")
    for _, means in pd.read_csv(ROOT / f"docs/results/{name}.csv").groupby("model"):
        change = gmean(means[a] / means[b]) - 1
        assert f"| {means[b].mean():.3f} → {means[a].mean():.3f} | {change:+.1%} |" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_benchmark_is_cited_and_every_cited_part_exists():
    text = "".join(page.read_text() for page in PAGES)
    cited = re.findall(r"benchmarks/(\w+)\.py(?: ([a-z][\w-]*))?", text)
    scripts = {path.stem: path.read_text() for path in ROOT.glob("benchmarks/*.py")}
    assert {name for name, _ in cited} == scripts.keys() - {"common"}
    for name, part in cited:
        assert f"def {part.replace('-', '_')}" in scripts[name]
