import csv
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.answers import CHANGE
from pdl_tasks.history import accept, record_run
from pdl_tasks.report import analyse, summary_markdown, write_report
from pdl_tasks.report.latex import NEEDS_NO_PACKAGE, table_float
from pdl_tasks.report.table import Table, TableColumn
from pdl_tasks.report.write import main_pictures
from pdl_tasks.reporting import count_failures, report_experiment

NAMES = ("<b>x</b>", "=1+1", "a_b&c", "$x$")
METHODS = ("pdr-full", "pdr-L2", "pdr-KLD", "pdr", "plain-full", "plain")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts, self.attributes = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


def svg_texts(path):
    return [node.text.strip() for node in ElementTree.parse(path).iterfind(".//{*}text")]


def with_measures(rows):
    has_pairs = rows["method"].str.startswith("pdr")
    return rows.assign(
        mae_std=rows["mae"] / 2,
        nmae=rows["mae"] / 9,
        r2=1 - rows["mae"] / 1000,
        n_train=50,
        n_anchors=(8 * rows["method"].str.len() - 20).where(has_pairs),
        fit_seconds=rows["method"].str.len(),
        antisymmetry_error=np.where(has_pairs, 0.1, np.nan),
        coverage=np.where(has_pairs, np.nan, 0.9),
    )


@pytest.fixture(scope="module")
def report(make_scores, tmp_path_factory):
    """A report with every section and awkward names everywhere, written off the main thread."""
    rows = with_measures(make_scores(12, NAMES, METHODS)).assign(status="ok", error="", note="<b>x</b>")
    rows["dataset"] = rows["dataset"].replace(dict(zip(("d00", "d01", "d02", "d03"), NAMES, strict=True)))
    long_names = rows.query("model == '$x$' and method in ('plain', 'pdr')").assign(
        model="HistGradientBoosting(learning_rate=0.05, max_depth=3) on CO₂",
        mae=lambda rows: 0.9 * rows["mae"],
    )
    rows = pd.concat([rows, long_names], ignore_index=True)
    previous = rows.iloc[:500].copy()
    rows.loc[0, ["status", "error"]] = "failed", "=1+1 <b>x</b>\nsecond line"
    datasets = pd.DataFrame({"dataset": rows["dataset"].unique(), "problem": np.repeat(NAMES, 3)})
    datasets = datasets.assign(noise=np.repeat([0, 0.1, 0, 0.1], 3), train_size=[10, 100, 1000] * 4)
    datasets = datasets.assign(n_rows=np.arange(12) + 50, notices="Dropped the column id.")
    datasets.loc[:5, "family"] = "feynman"
    datasets.loc[6:, "family"] = "=1+1"
    datasets["stand_in"] = datasets.index == 0
    datasets.loc[12, ["dataset", "status", "error"]] = "gone", "failed", "OpenML is unreachable"
    weights = {(NAMES[0], "pdr-L2"): np.linspace(0, 2, 9)}
    analysis = analyse(
        rows, AnalysisSettings(alpha=0.1), datasets=datasets, weights=weights, previous=previous
    )
    with ThreadPoolExecutor(1) as pool, matplotlib.rc_context({"text.usetex": True}):
        page = pool.submit(write_report, analysis, tmp_path_factory.mktemp("report"), "<b>x</b>").result()
    return analysis, page.parent


def test_the_four_files_start_with_their_promised_columns(report):
    analysis, folder = report
    pair = ["model_a", "method_a", "model_b", "method_b"]
    for name, columns, frame in (
        ("answers", [*pair, *CHANGE, "p_value", "p_holm"], analysis.answers),
        ("ranks", ["model", "method", "mean_rank"], analysis.summary),
        ("pairwise", [*pair, "p_value", "p_holm"], analysis.pairwise),
        (
            "per_dataset",
            ["dataset", *pair, "mean_difference", "p_paper", "p_corrected"],
            analysis.per_dataset,
        ),
    ):
        written = pd.read_csv(folder / f"{name}.csv")
        assert list(written.columns[: len(columns)]) == columns
        np.testing.assert_allclose(written[columns[-1]], frame[columns[-1]], rtol=1e-10)


def test_the_papers_figures_and_tables_are_all_there(report):
    figures = {"critical_difference", "pairwise_matrix", "critical_difference_weightings", "datasets"}
    figures |= {"pdr_vs_base", "weighted_vs_pdr", "weighted_vs_full", "weights", "solved_share", "median_r2"}
    figures |= {"training_size", "accuracy_vs_anchors", "accuracy_vs_time", "answer"}
    tables = {"pdr_vs_base", "weighted_vs_pdr", "antisymmetry", "scores_by_dataset", "ranks_by_family"}
    tables |= {"prediction_intervals", "left_out", "changes"}
    assert figures <= {path.stem for path in report[1].glob("figures/*.svg")}
    assert tables <= {path.stem for path in report[1].glob("tables/*.tex")}


def test_the_page_leads_with_the_verdict_and_tells_of_the_data(report):
    analysis, folder = report
    text = Page(folder / "index.html").text
    assert all(text.index(sentence) < text.index("Arms by mean rank") for sentence in analysis.verdict)
    for fact in ("OpenML is unreachable", "A stand-in replaced", "Dropped the column id.", "all 325 pairs"):
        assert fact in text


def test_the_page_folds_all_but_the_answer_and_gives_p_values_in_one_table(report):
    html = (report[1] / "index.html").read_text(encoding="utf-8")
    assert html.partition("<details")[0].count("<figure") == 1 and " open>" not in html
    assert len(re.findall(r"<th[^>]*>p\b(?!dr|lain)", html)) == 1


def test_the_page_needs_nothing_else_and_its_links_lead_somewhere(report):
    folder = report[1]
    page = Page(folder / "index.html")
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert not re.search(r"https?:|<script|@import", (folder / "index.html").read_text(encoding="utf-8"))
    for link in page.values("href", "xlink:href", "src"):
        assert link.startswith("data:") or link[1:] in ids or (folder / link).is_file()
    assert all(clip[5:-1] in ids for clip in page.values("clip-path"))


def test_names_stay_text_in_html_and_markdown(report):
    analysis, folder = report
    assert "<b>x</b>" not in (folder / "index.html").read_text(encoding="utf-8")
    assert set(NAMES) <= set(Page(folder / "index.html").texts)
    assert r"| a\_b&amp;c |" in summary_markdown(analysis)
    assert not re.search(r"<b>|[^\\]\$", summary_markdown(analysis))


def test_names_stay_text_in_csv(report):
    for path in report[1].rglob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path.name
    assert set(pd.read_csv(report[1] / "ranks.csv")["model"]) >= {"<b>x</b>", "'=1+1", "a_b&c", "$x$"}


def test_names_stay_text_in_latex(report):
    ranking = (report[1] / "tables/ranking.tex").read_text(encoding="utf-8")
    for escaped in (r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}", r"a\_b\&c", r"\$x\$"):
        assert f"& {escaped} &" in ranking


def test_a_long_latex_table_is_continued_and_loses_no_row(make_scores, tmp_path):
    write_report(analyse(make_scores(80, methods=("x",))), tmp_path, "t")
    text = (tmp_path / "tables/scores_by_dataset.tex").read_text()
    assert text.count("continued.") == 2
    assert re.findall(r"^d(\d\d) &", text, re.MULTILINE) == [f"{index:02}" for index in range(80)]


def test_names_stay_text_in_plots(report):
    for name in ("pdr_vs_base", "weighted_vs_full"):
        assert set(NAMES) <= set(svg_texts(report[1] / f"figures/{name}.svg"))


def test_the_rules_reach_every_output(report):
    analysis, folder = report
    rules = "Metric: MAE, lower is better. α = 0.1. Scores within a relative 1e-12 tie"
    assert rules in summary_markdown(analysis)
    for path in [folder / "index.html", *folder.glob("*/*.svg"), *folder.glob("*/*.tex")]:
        assert rules in path.read_text(encoding="utf-8").replace(r"{\ensuremath{\alpha}}", "α"), path.name
    for path in folder.rglob("*.csv"):
        assert pd.read_csv(path, nrows=1).iloc[0, -4:].tolist() == ["mae", False, 0.1, 1e-12], path.name


def test_rewriting_removes_our_stale_files_and_none_of_the_users(make_scores, tmp_path):
    out, rows = tmp_path / "out", make_scores(2)
    write_report(analyse(rows), out, "first")
    assert (out / "figures/critical_difference.svg").exists()
    theirs = [out / "scores.csv", out / "figures/mine.svg", out / "tables/mine.csv", tmp_path / "outside.csv"]
    for path in theirs:
        path.write_text("mine")
    manifest = json.loads((out / "pdlab-report.json").read_text())
    manifest["files"] += ["../outside.csv", "scores.csv"]
    (out / "pdlab-report.json").write_text(json.dumps(manifest))
    write_report(analyse(rows.query("method == 'x'")), out, "second")
    assert not (out / "figures/critical_difference.svg").exists()
    assert [path.read_text() for path in theirs] == ["mine"] * 4


def test_the_same_scores_in_any_order_give_the_same_bytes(make_scores, tmp_path):
    rows = make_scores(6).assign(n_rows=lambda rows: 10 ** rows["dataset"].str[1:].astype(int))
    first, second = (write_report(analyse(r), tmp_path / n, "t") for r, n in ((rows, "a"), (rows[::-1], "b")))
    assert first.read_bytes() == second.read_bytes()
    assert "Rows" in svg_texts(first.parent / "figures/where_it_helps.svg")


def test_a_folder_that_cannot_be_made_is_a_clear_error(make_scores, tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match="cannot write the report to"):
        write_report(analyse(make_scores(1, methods=("x",))), tmp_path / "file", "t")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: pd.DataFrame(), "There are no scores"),
        (lambda rows: rows.assign(status="failed", error="No memory"), "no scores to compare: No memory."),
        (lambda rows: rows.head(1), "no other arm"),
        (lambda rows: rows.query("repeat == fold == 0"), "is undecided"),
        (lambda rows: rows.assign(mae=0.0, mae_std=np.nan, nmae=np.nan, r2=np.nan), "its MAE is the same"),
    ],
    ids=["empty", "all failed", "one row", "one fold", "constant target"],
)
def test_degenerate_runs_get_a_page_that_says_so(make_scores, tmp_path, change, expected):
    rows = change(with_measures(make_scores(2, methods=("pdr", "plain"))))
    text = Page(write_report(analyse(rows), tmp_path, "t")).text
    assert expected in text
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert "mean_rank" in pd.read_csv(tmp_path / "ranks.csv")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("seed", "kept", "metric"), [(0, 0.25, "mae"), (1, 0.1, "r2"), (2, 0.8, "r2")])
def test_any_part_of_a_run_gives_a_complete_ranking(make_scores, tmp_path, seed, kept, metric):
    rows = with_measures(make_scores(3, ("A", "B"), METHODS[:4], repeats=1, folds=2))
    rows = rows.round({"mae": 0}).sample(frac=kept, random_state=seed)
    page = write_report(analyse(rows, AnalysisSettings(metric)), tmp_path, "t")
    ranks = pd.read_csv(page.with_name("ranks.csv"))["mean_rank"]
    assert ranks.sum() == pytest.approx(len(ranks) * (len(ranks) + 1) / 2)
    assert not re.search(r"\b(nan|inf)\b", Page(page).text)


def pdflatex(body, folder, out, options=""):
    start = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
    (out / "paper.tex").write_text("\n".join([start, *body, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", f"-output-directory={out}", out / "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0, run.stdout[-1500:]
    return run.stdout.decode(errors="replace")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_table_and_figure_compiles_and_every_table_prints_at_7_pt_or_more(report, tmp_path, columns):
    paths = sorted(report[1].glob("*/*.tex"))
    labels = [re.search(r"\\label\{(.*)\}", path.read_text())[1] for path in paths]
    measure = (
        r"\makeatletter\let\shrink\resizebox\renewcommand\resizebox[3]"
        r"{\sbox0{#3}\typeout{@\f@size,\strip@pt\wd0,\strip@pt\linewidth,\@captype}\shrink{#1}{#2}{#3}}\makeatother"
    )
    log = pdflatex(
        [measure, *(rf"\input{{{path}}}\clearpage" for path in paths)], report[1], tmp_path, columns
    )
    tables = np.array(re.findall(r"@([\d.]+),([\d.]+),([\d.]+),table", log), float)
    assert len(tables) > 20 and min(size * min(1, line / width) for size, width, line in tables) >= 7
    assert "Float too large" not in log
    assert len(set(labels)) == len(labels) > 30
    for path in paths:
        assert "The experiment has 12 datasets with 6 test splits each" in path.read_text(), path.name
        assert not re.search("the paper|CSV|pointer|darker|tables above", path.read_text(), re.I), path.name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_any_name_compiles_with_pdflatex(tmp_path):
    names = ["CO₂ in g m⁻²", "Łąka 水 Жук 🙂", *filter(NEEDS_NO_PACKAGE.match, map(chr, range(0x2300)))]
    table = Table("names", "Names", "", pd.DataFrame(), [TableColumn("Name", names, kind="name")])
    text = table_float(table, "t", "")
    assert r"CO{\ensuremath{_2}}" in text
    assert "Missing character" not in pdflatex([r"\tracinglostchars=2", text], tmp_path, tmp_path)


def test_the_main_table_has_no_mean_of_errors_in_different_units(report):
    text = (report[1] / "tables/ranking.tex").read_text()
    assert "Mean NMAE" in text
    assert "Mean MAE" not in text + summary_markdown(report[0])


def test_a_figure_is_drawn_again_as_pdf_only_when_it_changes(make_scores, tmp_path):
    rows, pdf = make_scores(2), tmp_path / "figures/critical_difference.pdf"
    write_report(analyse(rows), tmp_path, "t")
    first, written = pdf.read_bytes(), pdf.stat().st_mtime_ns
    write_report(analyse(rows), tmp_path, "t")
    assert first.startswith(b"%PDF")
    assert pdf.stat().st_mtime_ns == written
    write_report(analyse(rows.replace("x", "w")), tmp_path, "t")
    assert pdf.read_bytes() != first
    assert main_pictures(tmp_path) == [pdf.with_name("answer.png"), pdf.with_suffix(".png")]


def test_an_open_regression_heads_the_page_until_it_is_accepted(lab):
    experiment, table = lab.experiment(), pd.read_csv(lab.folder / "a.csv")
    for noise in (0.1, 5, 5):
        table.assign(target=table["u"] + noise * table["target"]).to_csv(lab.folder / "a.csv", index=False)
        lab.run(methods=["plain"], protocol={"folds": 5, "repeats": 2})
        record_run(experiment, experiment.export().results, 0.1)
        experiment.end_run()
    outcome = report_experiment(experiment, {})
    text = Page(outcome.page).text
    assert (
        text.index("1 regression against")
        < text.index(outcome.verdict[0])
        < text.index("MAE from run to run")
    )
    assert outcome.markdown.startswith("> 1 regression")
    first, latest = pd.read_csv(experiment.report / "tables/history.csv")["score"]
    assert latest == pytest.approx(outcome.summary["score"][0])
    assert latest > 10 * first
    accept(experiment)
    assert "regression" not in report_experiment(experiment, {}).markdown


def test_the_page_says_which_methods_train_on_fewer_rows(make_scores):
    text = summary_markdown(analyse(make_scores(methods=("plain", "plain-full")), validation=0.3))
    assert "plain trains on 70% of the training rows" in text


def test_one_failure_on_every_dataset_is_one_line(make_scores):
    rows = make_scores(4)
    rows["status"] = np.where(rows["method"] == "x", "ok", "failed")
    rows["error"] = "ValueError: 0 of " + rows["dataset"].str[1:] + " weights"
    assert count_failures(rows) == {"A y and z on 4 datasets: ValueError: 0 of 00 weights": 48}


@pytest.mark.servers
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_no_figure_is_cut_off_on_a_phone(report):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto((report[1] / "index.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        edges = page.locator("svg, svg text").evaluate_all(
            "all => all.map(one => one.getBoundingClientRect()).flatMap(box => [box.left, box.right])"
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert len(edges) > 500 and min(edges) >= 0 and max(edges) <= 390
