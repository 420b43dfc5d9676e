"""examples/clusters/slurm.yaml on a real Slurm, whose one node is this machine."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

CONFIG = """
ClusterName=pdlab
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=compute Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def slurm(rehearsal):
    """Runs one of Slurm's commands, and returns the words that it prints."""
    pytest.importorskip("dask_jobqueue")
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs slurmctld, slurmd, slurm-client and munge")
    user = rehearsal.user

    def command(*words):
        return subprocess.run(
            [*user.host, *words], env=user.env, capture_output=True, text=True
        ).stdout.split()

    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        folder = Path(name)
        user.env["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "slurm.conf").write_text(
            CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder)
        )
        (folder / "munge.key").write_bytes(os.urandom(64))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        daemons = [user.spawn([*user.host, "munged", "-F", "-f", f"--socket={folder}/munge.socket", *files])]
        user.wait_until((folder / "munge.socket").exists)
        daemons += [user.spawn([*user.host, daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
        try:
            user.wait_until(lambda: command("sinfo", "-h", "-o", "%t") == ["idle"], 90)
            yield command
        finally:
            for daemon in reversed(daemons):
                daemon.stop(3)


def test_the_example_scales_up_from_nothing_and_outlives_a_cancelled_job(rehearsal, slurm):
    user, cluster = rehearsal.user, rehearsal.example("slurm")
    cluster["args"] |= {"cores": 1, "memory": "2GB", "scheduler_options": {"host": rehearsal.address}}
    cluster["adapt"]["maximum"] = 2
    rehearsal.configure(cluster=cluster)

    def jobs(states="RUNNING"):
        return slurm("squeue", "-h", "-t", states, "-o", "%i")

    user.hold_after(1)
    run = user.start("run", "exp.yaml")
    user.wait_until(lambda: len({parent for _, parent, _ in user.fits()[1:]}) == 2 or run.poll() is not None)
    assert run.poll() is None, run.communicate()
    cancelled, _ = jobs()
    slurm("scancel", cancelled)
    user.wait_until(lambda: cancelled in jobs("CANCELLED"))
    user.release()
    user.finish(run)
    rehearsal.assert_local_scores()
    assert len(user.fits()) > 6  # the cancelled job's fold was fitted again
    user.wait_until(lambda: not jobs("PENDING,RUNNING"), 60)
