"""``pdlab data list``, ``fetch`` and ``show``."""

import gzip
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pdl_flows.cli.data import app
from tests.support.loopback import Loopback

HOUSES = "id;[red]town;sold;wear;batch;area;price\n" + "".join(
    f"{i + 1};{'ab'[i % 2]};2024-01-{i + 10};{('low', 'high')[i % 2]};{i // 4};{f'{i},5' if i else ''};{i * 3}\n"
    for i in range(12)
)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDLAB_OFFLINE", "1")
    for variable in ("PDLAB_HOME", "PDLAB_PMLB_DIR"):
        monkeypatch.delenv(variable, raising=False)
    Path("houses.csv").write_text(HOUSES)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return re.sub(" +", " ", result.output)

    return run


def test_list(data):
    assert "suite:wpdl-231 231" in data("list")
    assert "561_cpu openml:561 209 7" in data("list", "wpdl-paper")
    assert data("list", "suite:pmlb::match=strogatz*").endswith("14 datasets\n")


def test_show_gives_each_columns_role(data):
    shown = data("show", "houses.csv::group=batch::ordinal=wear:low,high", "--target", "PRICE")
    for line in (
        "houses: 12 rows, 4 features",
        "id left out looks like an id",
        "[red]town feature nominal 0 2 levels: a, b",
        "sold feature date 0 2024-01-10 to 2024-01-21",
        "wear feature ordinal 0 low < high",
        "batch group 0 3 groups",
        "area feature number 1 1.5 to 11.5",
        "price target number 0 0 to 33",
    ):
        assert line in shown


def test_show_needs_no_target(data):
    shown = data("show", "houses.csv")
    assert "price feature number" in shown and "--target" in shown


def test_fetch_fills_a_cache_that_works_offline_and_goes_on_after_a_failure(data, monkeypatch):
    server = Loopback()
    server.files["/one/one.tsv.gz"] = gzip.compress(b"x\ttarget\n" + b"1\t2\n3\t4\n" * 6)
    Path("mine.yaml").write_text("data: [pmlb:absent, pmlb:one]\nmodels: [KNN]\n")
    monkeypatch.setenv("PDLAB_PMLB_SERVER", server.url)
    monkeypatch.delenv("PDLAB_OFFLINE")
    try:
        fetched = data("fetch", "mine.yaml", "--home", "first", status=1)
    finally:
        server.stop()
    assert "status 404" in fetched and "1 of 2 datasets ready" in fetched
    Path("first").rename("elsewhere")
    assert "one: 12 rows, 1 feature" in data("show", "pmlb:one", "--home", "elsewhere")


def test_a_bad_file_gets_one_line_and_status_2(user):
    (user.folder / "bad.csv").write_text("x,target\n" + "1,5\n2,5\n" * 6)
    _, error = user.pdlab("data", "show", "bad.csv", status=2)
    assert error.count("\n") == 1 and "constant" in error
