"""Fifty real jobs on the cluster, each of which loses a worker's process at the same moment."""

import time
from collections import Counter
from pathlib import Path

import cluster
import processes
from api import JOBS, WORKER_PODS, Api, has_own_checkpoint, is_running
from common import WORKERS, Json, require, until
from figures import Figures

COUNT = 50
# The first row after a restore comes at once, so a low rate blurs nothing.
RATE = 2
QUIET_SECONDS = 10


def until_checkpointed(api: Api, attempt: int) -> list[Json]:
    def look() -> list[Json] | None:
        statuses = [job.get("status", {}) for job in api.items(JOBS)]
        return statuses if all(has_own_checkpoint(it) and it["attempt"] >= attempt for it in statuses) else None

    statuses = until("every job to checkpoint", look, 5)
    others = [status for status in statuses if (status["attempt"], status["restarts"]) != (attempt, attempt - 1)]
    require(not others, f"{len(others)} jobs have failed more often than they were killed, such as {others[:1]}")
    return statuses


def first_records(api: Api, jobs: dict[str, cluster.Counts], attempt: int) -> list[float]:
    pods = [pod for pod in api.items(WORKER_PODS) if is_running(pod)]
    for name, counts in jobs.items():
        counts.read([pod for pod in pods if pod["metadata"]["labels"]["streamjob.dev/job"] == name])
    return [counts.first(attempt) for counts in jobs.values()]


def mass_failure(figures: Figures, folder: Path) -> None:
    jobs = {f"job-{number}": cluster.Counts() for number in range(max(2, figures.scaled(COUNT)))}
    rounds, causes = list[list[float]](), Counter[str]()
    with cluster.running(folder) as api:
        applied = time.time()
        cluster.apply([cluster.counting(it, cluster.numbers(RATE), restartStrategy=cluster.NO_DELAY) for it in jobs])
        until_checkpointed(api, 1)
        starts = [first - applied for first in first_records(api, jobs, 1)]
        for attempt in range(2, figures.runs + 2):
            # The pods' start is over by then, and every key has a count in a checkpoint.
            time.sleep(QUIET_SECONDS)
            killed = processes.kill_workers(api.items(f"{WORKER_PODS},streamjob.dev/worker%3D{attempt % WORKERS}"))
            # Looking would take the processor from what is being timed.
            time.sleep(QUIET_SECONDS)
            causes.update(status["failures"][-1]["reason"] for status in until_checkpointed(api, attempt))
            rounds.append([first - killed for first in first_records(api, jobs, attempt)])
    figures.tell(f"{len(jobs)} jobs are applied at once; records flow after", starts, "s")
    figures.tell("  each loses a worker's process at once; all are back after", list(map(max, rounds)), "s", 5)
    figures.tell("  and a single one after", [seconds for each in rounds for seconds in each], "s")
    figures.tell("  a cause other than Crashed is named", [causes.total() - causes["Crashed"]], "times", 1)
