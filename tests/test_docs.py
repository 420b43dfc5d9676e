"""The manual's examples run, and its figures agree with their sources. `make docs` checks its links."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pdl_conf import load_config
from pdl_core.stats import AnalysisSettings
from pdl_tasks.report import analyse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WRITTEN = [page for page in PAGES if not page.read_text().startswith("<!-- Generated")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_examples(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    return names


def run_commands(block):
    """What the block's pdlab commands print."""
    commands = [shlex.split(line, comments=True) for line in block.splitlines() if line.startswith("pdlab")]
    module = [sys.executable, "-m", "pdl_flows.cli"]
    return "".join(subprocess.check_output([*module, *words[1:]], text=True) for words in commands)


@pytest.fixture(autouse=True)
def beside_the_example_table(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "table", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_readmes_python_example_learns(capsys):
    run_examples("README.md")
    assert float(capsys.readouterr().out) > 0.5


@pytest.mark.parametrize("page", ["pdr", "dnnr", "auto"])
def test_a_methods_example_fits_a_model(page):
    assert run_examples(f"docs/methods/{page}.md")["model"].n_features_in_ > 1


def test_the_table_tutorial_runs_and_has_the_readmes_commands():
    commands = blocks("docs/tutorials/table.md", "sh")
    fitted, *_ = map(run_commands, commands)
    assert len(fitted.splitlines()) <= 25
    assert pd.read_csv("predictions.csv")["flag"].notna().tolist() == [False, False, False, True]
    assert set(pd.read_csv("next.csv")["primer"]) == {"silane"}
    assert pd.read_csv("differences.csv")["difference"][1] == pytest.approx(3, abs=1)  # as the data was made
    (in_readme,) = (block for block in blocks("README.md", "sh") if "pdlab fit" in block)
    assert set(re.findall("^pdlab .*\n", in_readme, re.MULTILINE)) <= set(commands)


def test_the_example_config_loads():
    Path("sales.yaml").write_text(blocks("docs/how-to/configure.md", "yaml")[0])
    assert len(load_config("sales.yaml").models) == 3


@pytest.mark.parametrize("name", ["wpdl-250", "wpdl-1000"])
@pytest.mark.parametrize(("a", "b"), [("pdr", "plain"), ("pdr-L2", "pdr"), ("pdr-L2", "pdr-full")])
def test_the_results_page_agrees_with_the_tables_of_means(name, a, b):
    means = pd.read_csv(ROOT / f"docs/results/{name}.csv")
    row = analyse(means, AnalysisSettings(metric="mae_std", compare=[a], against=b)).answers.iloc[0]
    page = (ROOT / "docs/results.md").read_text().replace("−", "-")
    assert f"{row.change_pct:+.1f}% ({row.change_pct_low:+.1f} to {row.change_pct_high:+.1f})" in page


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 16_000


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md", "benchmarks/README.md"])
def test_links_from_outside_the_site_lead_somewhere(page):
    for path in re.findall(r"\]\((?!http)([^)#]*)", (ROOT / page).read_text()):
        assert ((ROOT / page).parent / path).exists(), path


def test_every_benchmark_is_listed_and_every_cited_part_exists():
    scripts = {path.stem: path.read_text() for path in ROOT.glob("benchmarks/*.py")}
    assert set(re.findall(r"`(\w+)\.py`", (ROOT / "benchmarks/README.md").read_text())) == scripts.keys()
    text = "".join(page.read_text() for page in WRITTEN)
    for name, part in re.findall(r"benchmarks/(\w+)\.py(?: ([a-z][\w-]*))?", text):
        assert name == "rivals" or f"def {part.replace('-', '_')}" in scripts[name]
