"""A home on S3, against SeaweedFS. Each "machine" is a cache folder of its own."""

import shutil
import time
import uuid
from pathlib import Path

import pandas as pd
import pytest

from pdl_core.errors import InputError
from pdl_tasks.archive import files_in
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.handover import export_experiment, import_experiment
from pdl_tasks.home import Home
from pdl_tasks.s3 import bucket as bucket_module
from pdl_tasks.s3.bucket import Bucket, BucketError, in_parallel
from pdl_tasks.store import Experiment
from tests.support.seaweed import free_ports, seaweed

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("s3")]
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("weed is not on the PATH")
    with seaweed(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def machine(server, tmp_path, monkeypatch):
    """Opens an experiment of one home, on the named machine."""
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    bucket_module._client.cache_clear()
    url = f"s3://runs/{uuid.uuid4().hex}/my home"

    def open_on(host, name="lab"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / host))
        return Experiment(Home.at(url), name)

    yield open_on
    bucket_module._client.cache_clear()


def run(lab, experiment, **changes):
    lab.home = experiment.home
    with experiment.held():
        plan = lab.run(name=experiment.name, **changes)
        experiment.export()
        experiment.end_run()
    return plan


def contents(experiment):
    paths = {name: experiment.folder / name for name in files_in(experiment.folder)}
    return {name: (path.read_bytes(), path.stat().st_mtime_ns) for name, path in paths.items()}


def test_machines_take_turns_and_each_sees_the_same_files(machine, lab):
    name = "it's #1 + 50%?"
    assert not machine("a", name).folder.exists()
    run(lab, machine("a", name), first_folds=1)
    assert run(lab, machine("b", name)).n_due == 2
    assert run(lab, machine("a", name), methods=["plain", "pdr-L2", "pdr"]).n_due == 3
    last = machine("c", name)
    assert contents(machine("a", name)) == contents(machine("b", name)) == contents(last)
    assert len(last.export().results) == 9 and last.home.experiment_names() == [name]
    keys = Bucket(last.address_of(last.folder)).etags()
    assert "results.parquet" in keys and sum(key.endswith(".zip") for key in keys) == 3

    shutil.rmtree(last.folder)  # a cache may be deleted at any time
    assert contents(machine("c", name)) == contents(machine("a", name))


def test_removal_and_import_reach_the_other_machines(machine, lab, tmp_path):
    run(lab, machine("a"))
    export_experiment(machine("b"), tmp_path / "lab.zip")
    removed = machine("c")
    with removed.held():
        removed.remove()
    assert Bucket(f"{removed.home.url}/experiments").etags() == {} and not machine("a").folder.exists()
    import_experiment(tmp_path / "lab.zip", removed.home)
    assert len(machine("b").export().results) == 6


def test_of_many_contenders_one_gets_the_lease(machine):
    for attempt in range(5):
        leases = [machine(f"host{n}", f"race{attempt}")._copy.new_lease() for n in range(8)]
        assert sum(in_parallel(lambda lease: lease.acquire(), leases)) == 1


def test_a_live_lease_excludes_and_a_dead_one_lapses(machine, monkeypatch):
    monkeypatch.setattr("pdl_tasks.s3.lease.LEASE_SECONDS", 4)
    monkeypatch.setattr("pdl_tasks.s3.working_copy.RENEW_SECONDS", 0.2)
    with machine("a").held():
        with pytest.raises(TimeoutError), machine("b").held(5):
            pass
        assert machine("b").is_running()
    assert not machine("b").is_running()

    assert machine("a")._copy.new_lease().acquire()  # and never renewed
    assert machine("b").is_running() and not machine("a").is_running()
    with machine("b").held(60):
        assert machine("a").is_running()


def test_a_run_that_has_lost_its_lease_writes_nothing_more(machine, lab, monkeypatch):
    monkeypatch.setattr("pdl_tasks.s3.working_copy.RENEW_SECONDS", 0.1)
    run(lab, slow := machine("a"))
    before = contents(slow)
    with pytest.raises(RunAbortedError, match="another run took this experiment over"), slow.held():
        Bucket(slow.home.url).put("leases/lab.json", b'{"token": "another", "seconds": 30}')
        slow.lease.lost.result(timeout=60)
        lab.run(data=["b.csv"])
    assert contents(machine("b")) == before and machine("b").is_running()


def test_finished_folds_are_sent_while_the_run_goes_on(machine, lab, monkeypatch):
    monkeypatch.setattr("pdl_tasks.s3.working_copy.SEND_SECONDS", 0.1)
    experiment = machine("a")
    lab.home, deadline = experiment.home, time.monotonic() + 60
    with experiment.held():
        lab.run()
        while len(list(machine("b").folder.glob("folds/*/*.zip"))) < 3:
            assert time.monotonic() < deadline


def test_a_damaged_bundle_costs_its_folds_alone(machine, lab):
    run(lab, machine("a"), first_folds=1)
    run(lab, experiment := machine("a"))
    bucket = Bucket(experiment.address_of(experiment.folder))
    bucket.put(min(key for key in bucket.etags() if key.startswith("bundles/")), b"half")
    assert run(lab, machine("b")).n_due == 1


@pytest.mark.parametrize("sample", sorted(STORED.glob("bucket-*")), ids=lambda path: path.name)
def test_a_stored_bucket_opens_whole(machine, sample):
    bucket = Bucket(machine("a").home.url)
    for name in files_in(sample):
        bucket.put(name, (sample / name).read_bytes())
    experiment = machine("a")
    stored = pd.read_parquet(experiment.results)
    assert list(experiment.export().results["mae"]) == list(stored["mae"]) and len(stored) == 6


def test_a_bucket_that_cannot_be_used_is_named(machine, monkeypatch):
    machine("a")
    with pytest.raises(InputError, match=r"cannot use s3://absent/.*NoSuchBucket"):
        Experiment(Home.at("s3://absent"), "lab")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-mistyped-secret")
    bucket_module._client.cache_clear()
    with pytest.raises(InputError, match="SignatureDoesNotMatch"):
        machine("a")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_ports(1)[0]}")
    bucket_module._client.cache_clear()
    with pytest.raises(BucketError, match="cannot reach s3://runs/"):
        machine("a")


@pytest.mark.parametrize("address", ["gs://bucket/x", "s3://", "s3://bucket/../x", "s3://me:pw@bucket/x"])
def test_other_addresses_are_no_home(address):
    with pytest.raises(InputError, match="s3://BUCKET/PREFIX"):
        Home.at(address)
