"""The real ``openml`` client against a loopback server."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io.arff import loadarff

from pdl_core import InputError
from pdl_core.data import DataSpec, expand, load

ARFF = "@relation r\n@attribute n real\n@attribute leak real\n@attribute x real\n@attribute c {1,2}\n"
ARFF += "@attribute y real\n@attribute z real\n@data\n"
ARFF += "".join(f"{i},{i * 9},{i / 2},{1 + i % 2},{250 - i * 9},{i % 5}\n" for i in range(20))
SPEC = DataSpec("openml:7")


@pytest.fixture
def server(server):
    server.add_dataset(7, ARFF, default_target_attribute="y", row_id_attribute="n", ignore_attribute="leak")
    return server


def test_the_description_gives_the_roles_and_the_cache_works_offline(server, tmp_path):
    dataset = load(SPEC, tmp_path)
    assert dataset.X.dtypes.astype(str).to_dict() == {"x": "float64", "c": "category", "z": "float64"}
    assert dataset.y.dtype == np.float64 and dataset.y[1] - dataset.y[0] == -9
    server.stop()
    again = load(SPEC, tmp_path)
    assert (again.fingerprint, again.source) == (dataset.fingerprint, dataset.source)
    assert load(DataSpec("openml:7", target="Z"), tmp_path).target == "z"


def test_recorded_replies(server, shared_data, tmp_path):
    replies = shared_data / "openml_replies"
    server.add_recorded(561, replies / "derived" / "561_cpu_xml")
    server.add_recorded(31, replies / "recorded" / "31_credit-g_xml_parquet")
    server.add_recorded(2, replies / "recorded" / "2_anneal_xml")
    cpu = load(DataSpec("openml:561"), tmp_path)
    reference = pd.DataFrame(loadarff(replies / "derived" / "561_cpu_xml" / "dataset.arff")[0])
    assert (cpu.name, cpu.X["vendor"].nunique()) == ("561_cpu", 30)
    assert_array_equal(np.column_stack([cpu.X.iloc[:, 1:], cpu.y]), reference.iloc[:, 1:])
    assert load(DataSpec("openml:31", target="credit_amount"), tmp_path).X.shape == (1000, 20)
    for classification in ("openml:31", "openml:2"):
        with pytest.raises(InputError, match="not numeric"):
            load(DataSpec(classification), tmp_path)


@pytest.mark.parametrize(
    ("path", "fault", "message"),
    [
        ("/api/v1/xml/data/7", "error page", "error page"),
        ("/api/v1/xml/data/7", "busy", "Database connection error"),
        ("/api/v1/xml/data/7", "corrupt", "malformed"),
        ("/api/v1/xml/data/7", "hang up", "broke off"),
        ("/download/7", "cut off", "broke off"),
        ("/download/7", "corrupt", "checksum"),
        ("/download/7", "silence", "did not answer in time"),
    ],
)
def test_failures_get_three_tries_and_leave_the_cache_alone(
    server, tmp_path, monkeypatch, path, fault, message
):
    server.add_dataset(6, ARFF, default_target_attribute="y")
    load(DataSpec("openml:6"), tmp_path)
    cached = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    server.faults[path] = [fault] * 3
    with monkeypatch.context() as patch, pytest.raises(InputError, match=message):
        patch.setenv("PDLAB_DOWNLOAD_TIMEOUT", "0.5" if fault == "silence" else "30")
        load(SPEC, tmp_path)
    assert server.requests.count(path) == 3
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == cached
    assert len(load(SPEC, tmp_path).y) == 20


def test_a_passing_failure_is_overcome_and_a_refusal_is_not_retried(server, tmp_path):
    server.faults = {"/download/7": ["cut off", "error page"], "/api/v1/xml/data/6": ["private"]}
    assert len(load(SPEC, tmp_path).y) == 20
    server.requests.clear()
    with pytest.raises(InputError, match=r"Unknown dataset \(code 111\)"):
        load(DataSpec("openml:5"), tmp_path)
    with pytest.raises(InputError, match="no access"):
        load(DataSpec("openml:6"), tmp_path)
    assert len(server.requests) == 2


def test_a_damaged_cache_is_mended(server, tmp_path):
    first = load(SPEC, tmp_path)
    path = next(tmp_path.rglob("7.parquet"))
    path.write_bytes(path.read_bytes()[:200])
    assert load(SPEC, tmp_path).fingerprint == first.fingerprint


def test_once_the_server_is_down_the_other_datasets_fail_at_once(server, tmp_path):
    server.stop()
    errors = []
    for spec in expand(DataSpec("suite:wpdl-231", server=server.api.replace("//", "//me:secret@"))):
        with pytest.raises(InputError, match="cannot be reached") as error:
            load(spec, tmp_path)
        errors.append(str(error.value))
    assert sum("was not requested" in error for error in errors) == 230 and "secret" not in "".join(errors)


def test_a_pmlb_folder_stands_in_only_while_openml_fails(server, write, tmp_path):
    write(gzip.compress(b"x\ttarget\n" + b"1\t2\n3\t4\n" * 6), "pmlb/7_made/7_made.tsv.gz")
    spec = DataSpec("openml:7", folder=str(tmp_path / "pmlb"))
    server.faults["/download/7"] = ["error page"] * 3
    stand_in, real = load(spec, tmp_path), load(spec, tmp_path)
    assert (len(stand_in.y), len(real.y)) == (12, 20) and stand_in.name == real.name
    assert (
        "stand-in" in stand_in.source and "stand-in" in stand_in.notices[0] and "stand-in" not in real.source
    )


def test_several_default_targets_need_a_choice(server, tmp_path):
    server.add_dataset(6, ARFF, default_target_attribute="y,z")
    with pytest.raises(InputError, match=r"several targets \(y, z\)"):
        load(DataSpec("openml:6"), tmp_path)
    assert "y" not in load(DataSpec("openml:6", target="z"), tmp_path).X


def test_a_benchmark_suite_is_filtered_without_downloads_and_cached(server, tmp_path):
    server.add_suite("Tiny-1", {7: ("made", 20, 6), 6: ("large", 9000, 6)})
    assert [spec.name for spec in expand(DataSpec("suite:9"), tmp_path)] == ["6_large", "7_made"]
    spec = DataSpec("suite:Tiny-1", max_rows=100, max_features=5)
    (small,) = expand(spec, tmp_path)
    assert not any("download" in path for path in server.requests)
    assert load(small, tmp_path).name == "7_made"
    server.stop()
    assert expand(spec, tmp_path) == [small]
    with pytest.raises(InputError, match="suite 'other' is none of demo"):
        expand(DataSpec("suite:other"), tmp_path)
