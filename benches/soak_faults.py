"""The faults of the soak. Each returns once the job has answered it."""

import contextlib
import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import processes
from api import PODS, Job
from common import Json, until

SILENCE_SECONDS = 2
PARALLELISMS = [2, 3, 4]
OPERATOR_PODS = "/api/v1/namespaces/operator/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/operator/leases"


@dataclass
class Worker:
    pod: Json
    pid: int
    attempt: int
    index: int


def worker_in(pod: Json) -> Worker | None:
    with contextlib.suppress(OSError, KeyError):
        if pid := processes.child(pod):
            lines = Path(f"/proc/{pid}/environ").read_text().split("\0")
            variables = dict(line.split("=", 1) for line in lines if "=" in line)
            return Worker(pod, pid, int(variables["STREAMJOB_ATTEMPT"]), int(variables["STREAMJOB_WORKER"]))
    return None


def kill(pid: int | None) -> None:
    with contextlib.suppress(ProcessLookupError):
        if pid:
            os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    # A descriptor and not the id, which another process may have by the time the freeze ends.
    descriptor = os.pidfd_open(pid)
    signal.pidfd_send_signal(descriptor, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(descriptor, signal.SIGCONT)
        os.close(descriptor)


class Faults:
    def __init__(self, job: Job, dice: random.Random, parallelism: int) -> None:
        self.job, self.dice, self.parallelism = job, dice, parallelism
        # The attempt and the number of each worker that was killed.
        self.killed = set[tuple[int, int]]()
        # Each with its share of 1,000. The slow ones are rare.
        self.kinds: dict[str, tuple[int, Callable[[list[Worker]], None]]] = {
            "kill one worker": (580, lambda workers: self.kill_workers(workers[:1])),
            "kill two workers": (130, lambda workers: self.kill_workers(workers[:2])),
            "kill again during the restart": (80, lambda workers: self.kill_repeatedly(workers, 2)),
            "kill four times in a row": (5, lambda workers: self.kill_repeatedly(workers, 4)),
            "short freeze": (110, self.freeze_briefly),
            "long freeze": (20, self.freeze_until_replaced),
            "kill a pod's first process": (25, self.kill_first_process),
            "delete a pod": (15, lambda workers: self.delete_pod(workers[0], "")),
            "force-delete a pod": (15, lambda workers: self.delete_pod(workers[0], "?gracePeriodSeconds=0")),
            "rescale": (15, self.rescale),
            "kill the operator and a worker": (5, self.kill_operator),
        }

    def schedule(self, count: int) -> list[str]:
        """Each kind gets its share, and comes at least once if there is room."""
        by_share = [kind for kind, (share, _) in self.kinds.items() for _ in range(share - 1)]
        rest = count - len(self.kinds)
        kinds = [*self.kinds, *(by_share[number * len(by_share) // rest] for number in range(rest))][:count]
        return self.dice.sample(kinds, count)

    def workers(self, is_wanted: Callable[[int], bool]) -> list[Worker]:
        """Those of the wanted attempts, in random order."""
        found = [worker for worker in map(worker_in, self.job.running_pods()) if worker and is_wanted(worker.attempt)]
        return self.dice.sample(found, len(found))

    def until_ready(self) -> list[Worker]:
        """Waits for an attempt that has committed and has all its workers."""

        def look() -> list[Worker] | None:
            attempt = self.job.until_checkpointed()
            # The fault then meets a checkpoint at any of its steps.
            time.sleep(self.dice.uniform(0, 0.2))
            workers = self.workers(lambda its: its == attempt)
            return workers if len(workers) == self.parallelism and self.job.status["attempt"] == attempt else None

        return until("the workers' processes", look, patience=120)

    def until_running_after(self, attempt: int) -> None:
        self.job.until("a restart", lambda status: status["phase"] == "Running" and status["attempt"] > attempt)

    def strike(self, worker: Worker) -> None:
        self.killed.add((worker.attempt, worker.index))
        kill(worker.pid)

    def kill_workers(self, workers: list[Worker]) -> None:
        for worker in workers:
            self.strike(worker)
        self.until_running_after(workers[0].attempt)

    def next_worker(self, attempt: int) -> Worker:
        """A worker of the next attempt, at some moment of its start."""

        def look() -> list[Worker]:
            return self.workers(lambda its: attempt < its <= self.job.status["attempt"])

        until("the next attempt's workers", look, patience=120)
        time.sleep(self.dice.uniform(0, 0.15))
        return until("the next attempt's workers", look, patience=120)[0]

    def kill_repeatedly(self, workers: list[Worker], times: int) -> None:
        victim = workers[0]
        for _ in range(times - 1):
            self.strike(victim)
            victim = self.next_worker(victim.attempt)
        self.kill_workers([victim])

    def freeze_briefly(self, workers: list[Worker]) -> None:
        with frozen(workers[0].pid):
            time.sleep(self.dice.uniform(0, SILENCE_SECONDS / 2))

    def freeze_until_replaced(self, workers: list[Worker]) -> None:
        with frozen(workers[0].pid):
            self.until_running_after(workers[0].attempt)

    def kill_first_process(self, workers: list[Worker]) -> None:
        self.killed.add((workers[0].attempt, workers[0].index))
        kill(processes.first(workers[0].pod))
        self.until_running_after(workers[0].attempt)

    def delete_pod(self, worker: Worker, options: str) -> None:
        self.job.api.request("DELETE", f"{PODS}/{worker.pod['metadata']['name']}{options}")
        self.until_running_after(worker.attempt)

    def rescale(self, _: list[Worker]) -> None:
        self.parallelism = self.dice.choice([other for other in PARALLELISMS if other != self.parallelism])
        self.job.edit(parallelism=self.parallelism)
        self.job.until("a rescale", lambda it: it["phase"] == "Running" and it["workers"] == self.parallelism)

    def kill_operator(self, workers: list[Worker]) -> None:
        holders = " ".join(lease["spec"].get("holderIdentity") or "" for lease in self.job.api.items(LEASES))
        [leader] = [pod for pod in self.job.api.items(OPERATOR_PODS) if pod["metadata"]["name"] in holders]
        kill(processes.first(leader))
        # A new pod has none of the back-off with which a container is restarted.
        self.job.api.request("DELETE", f"{OPERATOR_PODS}/{leader['metadata']['name']}")
        self.kill_workers(workers[:1])
