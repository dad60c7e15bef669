"""A small job's start, recovery and memory: ours on the cluster, and Flink's as plain processes."""

import time
from pathlib import Path

import cluster
import flink
import processes
from api import WORKER_PODS, Api, is_running
from common import WORKERS, Json, cpu_seconds, mebibytes, until
from figures import Figures

IDLE_SECONDS = 20
# As in Flink's job.
RATE = 20


def pods_of(api: Api, attempt: int) -> list[Json]:
    """By the number of their worker."""

    def look() -> list[Json] | None:
        pods = [pod for pod in api.items(f"{WORKER_PODS},streamjob.dev/attempt%3D{attempt}") if is_running(pod)]
        pods.sort(key=lambda pod: pod["metadata"]["labels"]["streamjob.dev/worker"])
        return pods if len(pods) == WORKERS else None

    return until(f"the pods of attempt {attempt}", look, 0.5)


def first_record(api: Api, counts: cluster.Counts, attempt: int) -> float:
    def has_printed() -> bool:
        counts.read(pods_of(api, attempt))
        return bool(counts.rows[attempt])

    until("a record", has_printed, 0.5)
    return counts.first(attempt)


def rehearse(api: Api, job: Json, victim: int) -> tuple[float, float, float]:
    """The seconds from applying to the first record, the pods' MiB, and the seconds from a kill to the next."""
    applied, counts = time.time(), cluster.Counts()
    cluster.apply([job])
    # Looking would take the processor from what is being timed.
    time.sleep(7)
    start, pods = first_record(api, counts, 1) - applied, pods_of(api, 1)
    memory = sum(mebibytes(pid) for pod in pods for pid in processes.of(pod))
    killed = processes.kill_workers([pods[victim]])
    time.sleep(3)
    recovery = first_record(api, counts, 2) - killed
    cluster.inside("kubectl", "delete", "streamjobs", "--all", "--cascade=foreground")
    return start, memory, recovery


def idle_percent(api: Api, folder: Path) -> list[float]:
    (folder / "idle").mkdir()
    (folder / "idle/all.jsonl").write_text("".join(f'{{"id":{n}}}\n' for n in range(cluster.KEYS)))
    source = {"file": {"path": "/in", "format": "Json", "watch": True}}
    worker = {"name": "worker", "volumeMounts": [{"name": "in", "mountPath": "/in"}]}
    template = {"spec": {"volumes": [{"name": "in", "hostPath": {"path": f"{folder}/idle"}}], "containers": [worker]}}
    cluster.apply([cluster.counting("idle", source, podTemplate=template)])
    pods = pods_of(api, 1)
    time.sleep(5)
    before = [sum(map(cpu_seconds, processes.of(pod))) for pod in pods]
    time.sleep(IDLE_SECONDS)
    return [100 * (sum(map(cpu_seconds, processes.of(pod))) - then) / IDLE_SECONDS for pod, then in zip(pods, before)]


def against_flink(figures: Figures, folder: Path) -> None:
    def ours(name: str, **spec: object) -> list[list[float]]:
        jobs = [cluster.counting(f"{name}-{run}", cluster.numbers(RATE), "", **spec) for run in range(figures.runs)]
        return [list(samples) for samples in zip(*[rehearse(api, job, run % WORKERS) for run, job in enumerate(jobs)])]

    with cluster.running(folder) as api:
        start, memory, killed = ours("default")
        standby, no_delay = (
            ours("standby", standby=True)[2],
            ours("no-delay", standby=True, restartStrategy=cluster.NO_DELAY)[2],
        )
        idle = idle_percent(api, folder)
        replicas = cluster.get("pods", "--namespace=operator")
        operator = [mebibytes(pid) for pod in replicas for pid in processes.of(pod)]

    # A new job each time, since Flink's default delay grows with each failure, as ours does.
    their_start, their_memory, their_killed, thrown, tuned = [], [], [], [], []
    for _ in range(figures.runs):
        with flink.counting(
            folder / "flink", {"restart-strategy.exponential-delay.reset-backoff-threshold": "3s"}
        ) as job:
            their_start.append(job.until_first_record())
            time.sleep(5)
            their_memory.append(job.memory())
            thrown.append(job.recovery_seconds(kill=False))
            their_killed.append(job.recovery_seconds(kill=True))
    with flink.counting(folder / "flink", dict(flink.FOR_RECOVERY)) as job:
        job.until_first_record()
        tuned = [job.recovery_seconds(kill=True) for _ in range(figures.runs)]

    figures.compare("Worker killed", killed, "Flink", their_killed, "s", 6)
    figures.compare("Worker killed", killed, "tuned Flink", tuned, "s", 2)
    figures.compare("Killed, with standby", standby, "an exception in Flink", thrown, "s", 1)
    figures.compare("Killed, with standby and no delay", no_delay, "an exception in Flink", thrown, "s", 3)
    figures.compare("Apply to first record", start, "Flink", their_start, "s", 5)
    figures.compare("Memory of a small job", memory, "Flink", their_memory, "MiB", 10)
    figures.tell("  besides a replica of the operator, which all jobs share", operator, "MiB")
    figures.tell("An idle worker", idle, "% of a core", 1)
