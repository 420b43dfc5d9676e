"""The real ``openml`` client against a loopback server."""

import gzip
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io.arff import loadarff
from sklearn.model_selection import RepeatedKFold

from pdl_core import InputError
from pdl_core.data import DataSpec, expand, load, source_stamp
from pdl_core.data.sources import openml_client
from pdl_core.evaluation.splits import Splitter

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


def test_the_stamp_follows_the_bytes_that_would_be_loaded(server, write, tmp_path):
    server.files["/wine/wine.tsv.gz"] = gzip.compress(b"x\ttarget\n" + b"1\t2\n3\t4\n" * 6)
    for spec in (SPEC, DataSpec("pmlb:wine")):
        assert source_stamp(spec, tmp_path) is None
        load(spec, tmp_path)
        assert source_stamp(spec, tmp_path) is not None
    first, other, again = (source_stamp(DataSpec(str(write(text))), tmp_path) for text in ("1", "2", "1"))
    assert first == again != other


def test_a_damaged_cache_is_mended(server, tmp_path):
    first = load(SPEC, tmp_path)
    path = next(tmp_path.rglob("dataset-7.zip"))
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


def test_a_latin_1_file_passes_its_checksum_and_reading_options_reach_it(server, tmp_path):
    text = ARFF.replace("@attribute x", "@attribute Größe").replace("3,27,1.5", "3,27,tbd")
    server.add_dataset(6, text.encode("latin-1"), default_target_attribute="y")
    with pytest.raises(InputError, match=r"column 'Größe', row 12: 'tbd'.*::missing=tbd"):
        load(DataSpec("openml:6"), tmp_path)
    server.stop()
    assert load(DataSpec("openml:6::missing=tbd"), tmp_path).X["Größe"].isna().sum() == 1
    X = load(DataSpec("openml:6::encoding=cp1251::missing=tbd::nominal=z::skip=9"), tmp_path).X
    assert "GrцЯe" in X and X["z"].dtype == "category" and len(X) == 19


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_cache_opens_without_the_network(server, tmp_path, version):
    fresh = load(SPEC, tmp_path / "fresh")
    server.stop()
    stored = Path(__file__).parents[2] / "stored" / f"openml-{version}"
    shutil.copytree(stored, tmp_path / "openml-127.0.0.1")
    assert load(SPEC, tmp_path).fingerprint == fresh.fingerprint


def test_two_servers_on_one_host_have_a_cache_each_and_an_earlier_cache_does_not_mix_them(server, tmp_path):
    other = type(server)()
    other.add_dataset(7, ARFF.replace(",250,", ",999,"), default_target_attribute="y")
    for number, one in enumerate((server, other)):
        one.files["/wine/wine.tsv.gz"] = gzip.compress(b"x\ttarget\n" + b"1\t%d\n3\t4\n" % number * 6)

    def first_targets(one):
        specs = DataSpec("openml:7", server=one.api), DataSpec("pmlb:wine", server=one.url)
        return [load(spec, tmp_path).y[0] for spec in specs]

    try:
        assert first_targets(server) == [250, 0]
        for folder in list(tmp_path.iterdir()):  # as an earlier release named them
            folder.rename(folder.with_name(folder.name.rpartition("-")[0]))
        assert first_targets(other) == [999, 1]
    finally:
        other.stop()
    server.stop()
    assert (first_targets(server), first_targets(other)) == ([250, 0], [999, 1])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the client reads the user's own configuration")
def test_the_api_key_goes_only_to_the_server_that_it_was_configured_with(server, tmp_path, monkeypatch):
    other = type(server)()
    other.add_dataset(7, ARFF, default_target_attribute="y")
    server.files["/api/v1/xml/data/6"] = other.files["/api/v1/xml/data/7"]  # Its file is on the other server.
    (tmp_path / "openml").mkdir()
    (tmp_path / "openml" / "config").write_text(f"server = {server.api}\napikey = FAKE\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("PDLAB_OPENML_SERVER")
    openml_client._stop()
    try:
        for spec in (DataSpec("openml:7", server=other.api), SPEC, DataSpec("openml:6")):
            load(spec, tmp_path / "cache")
    finally:
        openml_client._stop()
        other.stop()
    assert other.queries == [""] * 3 and server.queries == ["api_key=FAKE"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the client reads the user's own configuration")
def test_a_server_in_the_clients_configuration_has_a_cache_of_its_own(server, tmp_path, monkeypatch):
    (config := tmp_path / "openml" / "config").parent.mkdir()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("PDLAB_OPENML_SERVER")
    config.write_text(f"server = {server.api}\n")
    assert load(SPEC, tmp_path / "cache").y[0] == 250
    assert not (tmp_path / "cache" / "openml").exists()
    config.write_text("server = https://www.openml.org/api/v1/xml\n")
    assert openml_client.configured_server() is None


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://api.openml.org/data/1", True),
        ("http://www.openml.org/1", False),
        ("https://openml.org.example/1", False),
    ],
)
def test_openmls_own_hosts_count_as_one(url, allowed):
    assert openml_client.may_get_key(url, "https://www.openml.org/api/v1/xml") is allowed


@pytest.mark.skipif(shutil.which("openssl") is None, reason="needs openssl to make a certificate")
def test_a_certificate_failure_is_called_by_its_name(server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    untrusted = type(server)(context)
    try:
        for source, address in (("openml:7", untrusted.api), ("pmlb:wine", untrusted.url)):
            with pytest.raises(InputError, match=r"certificate that cannot be verified \(self.signed"):
                load(DataSpec(source, server=address), tmp_path)
    finally:
        untrusted.stop()


def test_a_task_brings_its_target_and_its_official_splits(server, tmp_path):
    folds = RepeatedKFold(n_splits=3, n_repeats=2, random_state=4).split(range(20))
    official = {divmod(position, 3): sides for position, sides in enumerate(folds)}
    server.add_task(30, 7, "z", official)
    server.add_task(31, 7, "y", {(0, 0): (range(3, 15), range(15, 20))})
    task, holdout = load(DataSpec("task:30"), tmp_path), load(DataSpec("task:31"), tmp_path)
    assert (task.name, task.target, Splitter().schedule(task, 5)) == ("task_30", "z", list(official))
    for place, (train, test) in official.items():
        split = Splitter().rows(task, *place)
        assert_array_equal(split.test, test)
        assert sorted([*split.train, *split.validation]) == list(train)
    assert Splitter().schedule(holdout, 5) == [(0, 0)]
    assert Splitter().rows(holdout, 0, 0).full.tolist() == list(range(3, 15))
    server.stop()
    assert load(DataSpec("task:30"), tmp_path).fingerprint == task.fingerprint


def test_a_tasks_rows_keep_their_folds_when_some_lack_a_target(server, tmp_path):
    server.add_dataset(6, ARFF.replace(",232,", ",?,"), default_target_attribute="y")
    server.add_task(30, 6, "y", {(0, 0): (range(15), range(15, 20))})
    task = load(DataSpec("task:30"), tmp_path)
    assert task.X["n"][Splitter().rows(task, 0, 0).test].tolist() == [15, 16, 17, 18, 19]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"splits": {(0, 0): (range(20), range(20))}}, "neither a cross-validation nor a holdout"),
        ({"splits": {(0, 0): (range(15), range(15, 25))}}, "rows that its dataset of 20 rows does not have"),
        ({"splits": {}, "kind": (5, "Clustering")}, "a task of Clustering, not of regression"),
    ],
)
def test_a_task_that_cannot_be_run_says_why(server, tmp_path, task, message):
    server.add_task(30, 7, "y", **task)
    with pytest.raises(InputError, match=message):
        load(DataSpec("task:30"), tmp_path)
