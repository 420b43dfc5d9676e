import json
import subprocess
import sys

import psutil

WORKER_PORT = 9000
DASK = [sys.executable, "-m", "dask"]
HELD = """
import json, sys
from distributed import Client
def held(dask_scheduler):
    return len(dask_scheduler.tasks), len(dask_scheduler.plugins["pdlab-shelf"].items)
with Client(sys.argv[1]) as client:
    print(json.dumps(client.run_on_scheduler(held)))
"""


def start_cluster(rehearsal, n_workers):
    """The scheduler's address, the workers' hosts with their addresses, and all the processes."""
    user, address = rehearsal.user, f"tcp://{rehearsal.hub_address}:8786"
    scheduler = ["scheduler", "--host", rehearsal.hub_address, "--no-dashboard"]
    servers = [user.spawn([*rehearsal.star.hub, *DASK, *scheduler], cwd="scheduler")]
    leaves = [rehearsal.star.leaf() for _ in range(n_workers)]
    for n, (host, _) in enumerate(leaves):
        worker = [
            "worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--worker-port",
            WORKER_PORT,
        ]
        servers.append(user.spawn([*host, *DASK, *worker], cwd=f"worker{n}"))
    for _, leaf in leaves:
        user.wait_until(lambda leaf=leaf: rehearsal.connects(rehearsal.star.hub, leaf, WORKER_PORT))
    return address, leaves, [psutil.Process(server.process.pid) for server in servers]


def test_workers_that_reach_only_the_scheduler_share_a_dataset(rehearsal):
    user = rehearsal.user
    address, ((first, _), (_, second)), _servers = start_cluster(rehearsal, 2)
    assert not rehearsal.connects(first, second, WORKER_PORT)
    assert not rehearsal.connects(user.host, second, WORKER_PORT)
    user.hold_after(0)
    run = user.start("run", "exp.yaml", "--scheduler", address)
    user.wait_until(lambda: len({parent for _, parent, _ in user.fits()}) == 2 or run.poll() is not None)
    user.release()
    user.finish(run)
    rehearsal.assert_local_scores()


def test_a_long_lived_scheduler_gets_its_memory_back(rehearsal):
    user, megabytes = rehearsal.user, 40
    address, _, (scheduler, worker) = start_cluster(rehearsal, 1)

    def start(seed):
        data = [{"source": "friedman1", "rows": megabytes * 10**6 // 88, "seed": seed}]
        rehearsal.configure(data=data, models=["mine:Noted"], protocol={"folds": 2, "repeats": 1})
        return user.start("run", "exp.yaml", "--name", "large", "--scheduler", address)

    def memory_at_rest():
        ask = [*user.host, sys.executable, "-c", HELD, address]
        user.wait_until(lambda: json.loads(subprocess.check_output(ask, env=user.env)) == [0, 0], 60)
        return [round(process.memory_info().rss / 1e6) for process in (scheduler, worker)]

    at_rest = []
    for seed in range(3):
        user.finish(start(seed))
        at_rest.append(memory_at_rest())
        assert worker.children() == []
    user.hold_after(6)
    killed = start(3)
    user.wait_until(lambda: len(user.fits()) == 7)
    killed.kill()
    at_rest.append(memory_at_rest())
    user.release()
    rehearsal.configure()
    user.pdlab("run", "exp.yaml", "--scheduler", address)
    rehearsal.assert_local_scores()
    at_rest.append(memory_at_rest())
    print("MB of the scheduler and the worker after each run:", at_rest)
    assert all(last - first < megabytes for first, last in zip(at_rest[0], at_rest[-1], strict=True))
