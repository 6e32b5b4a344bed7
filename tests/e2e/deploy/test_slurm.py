"""The Slurm scripts, on a real one-node cluster on loopback. Needs root."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.program import wait_until
from support.scenes import Gate, tile_upload
from support.sky import write_series

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=8192
PartitionName=all Nodes=ALL Default=YES
"""


class Cluster:
    def __init__(self, tool, root, folder):
        self.tool, self.script, self.folder = tool, root / "deploy/slurm/submit", folder

    def submit(self, *arguments):
        lines = self.tool(self.script, *arguments, cwd=self.folder).stdout.splitlines()
        return dict(map(str.split, lines))

    def job(self, number):
        return dict(re.findall(r"(\w+)=(\S*)", self.tool("scontrol", "show", "job", number).stdout))

    def program_of(self, number):
        """The process number of fits2zarr in a job, if it runs."""
        job = self.job(number)["JobId"]
        listing = self.tool("scontrol", "listpids", job, status=None).stdout
        for pid in re.findall(r"^(\d+)", listing, re.MULTILINE):
            if Path(f"/proc/{pid}/comm").read_text() == "fits2zarr\n":
                return int(pid)

    def wait(self):
        wait_until(lambda: not self.tool("squeue", "--noheader").stdout, 180)


@pytest.fixture
def cluster(daemon, tool, root, free_ports, on_path, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=free_ports(2)))
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    monkeypatch.setenv("SLURMD_NODENAME", "localhost")
    (folder / "key").write_bytes(os.urandom(128))
    files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
    daemon("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
    wait_until((folder / "munge").exists)
    # They listen on the address of the host's name, so they get a name of their own.
    for name in ("slurmctld", "slurmd"):
        daemon("unshare", "--uts", "sh", "-c", f"hostname localhost && exec {name} -D")
    wait_until(lambda: "idle " in tool("sinfo", status=None).stdout)
    cluster = Cluster(tool, root, folder)
    yield cluster
    tool("scancel", "--partition", "all")
    cluster.wait()
    for log in sorted(folder.glob("slurm-*.out")):
        print(log.name, log.read_text())


def test_a_task_is_killed_and_requeued(cluster, s3, proxy, check_store, tmp_path, monkeypatch):
    files, store = write_series(tmp_path / "in", steps=6), s3 / "out.zarr"
    monkeypatch.setenv("FITS2ZARR_ENDPOINT_URL", proxy.url)
    gate = Gate(proxy, tile_upload(first_slot=4))
    jobs = cluster.submit(tmp_path / "in", store, tmp_path / "plan.json", 3, "--chunk-lm", 32)
    last = f"{jobs['convert']}_2"

    # First the script asks for another try after status 75, then Slurm kills it as in a preemption.
    wait_until(lambda: any(map(tile_upload(first_slot=4), proxy.log)), 120)
    os.kill(cluster.program_of(last), signal.SIGTERM)
    wait_until(lambda: cluster.job(last)["Restarts"] == "1" and cluster.program_of(last), 120)
    cluster.tool("scontrol", "requeue", last)
    wait_until(lambda: cluster.job(last)["JobState"] == "PENDING")
    assert cluster.job(jobs["verify"])["JobState"] == "PENDING"
    gate.open()

    cluster.wait()
    tasks = [cluster.job(f"{jobs['convert']}_{index}") for index in range(3)]
    assert [task["Restarts"] for task in tasks] == ["0", "0", "2"]
    assert cluster.job(jobs["verify"])["JobState"] == "COMPLETED"
    check_store(store, files)


def test_a_bad_file_stops_the_chain(cluster, tmp_path):
    write_series(tmp_path / "in")[0].write_text("not FITS")
    jobs = cluster.submit(tmp_path / "in", tmp_path / "out.zarr", tmp_path / "plan.json", 2)
    cluster.wait()
    plan = cluster.job(jobs["plan"])
    assert (plan["ExitCode"], plan["Restarts"]) == ("1:0", "0")
    assert cluster.job(jobs["verify"])["JobState"] == "CANCELLED"
    assert not (tmp_path / "out.zarr").exists()
