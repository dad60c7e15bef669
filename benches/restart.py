"""Restart in place: the time until the first output that depends on restored state, with no delay and no standby."""

import random
import time
from collections.abc import Callable
from pathlib import Path

import cluster
import processes
from api import PODS, Job
from common import WORKERS, Json, manifest, require
from figures import Figures
from output import Output

# A paced source sends 20 batches a second, the first at once. So only a pause is overstated, by up to 50 ms.
RATE = 500
KILLS_IN_A_RUN, DELETIONS_IN_A_RUN = 3, 2
# A key holds about 2 KiB: its text in the aggregate, and again in the row that is kept for the HAVING.
KEYS, TEXT_BYTES = 2 * 2**20, 1000
# A prime, so that the probes visit all keys before one comes again.
STRIDE = 2_654_435_761


class Trial:
    """A running job, to which one thing after another is done."""

    def __init__(self, job: Job, output: Output) -> None:
        self.job, self.output, self.attempt = job, output, job.until_checkpointed()
        self.dice = random.Random(1)

    def restart(self, act: Callable[[list[Json]], float], new_pods: int) -> float:
        """The seconds from the moment that `act` returns to the next attempt's first row. `act` gets the pods."""
        # This also spreads the moments over the time between two checkpoints.
        time.sleep(self.dice.uniform(0.5, 1.5))
        pods = sorted(self.job.running_pods(), key=lambda pod: pod["metadata"]["labels"]["streamjob.dev/worker"])
        self.output.read(pods)
        known = len(self.job.created)
        since, before = act(pods), self.attempt
        self.attempt = self.job.until_checkpointed(before)
        require(self.attempt == before + 1, f"attempt {before + 1} has failed too: {self.job.status}")
        if (created := len(self.job.created) - known) != new_pods:
            print(f"Attempt {self.attempt} has made {created} pods, where {new_pods} would do", flush=True)
        self.output.read(self.job.running_pods())
        return self.output.first(self.attempt) - since

    def kills(self, runs: int) -> list[float]:
        def kill(pods: list[Json]) -> float:
            return processes.kill_workers([pods[self.attempt % WORKERS]])

        return [1000 * self.restart(kill, 0) for _ in range(KILLS_IN_A_RUN * runs)]

    def deletion(self) -> tuple[float, float]:
        """The milliseconds until the first row, and those that the new pod took to start."""

        def delete(pods: list[Json]) -> float:
            now = time.time()
            self.job.api.request("DELETE", f"{PODS}/{pods[self.attempt % WORKERS]['metadata']['name']}")
            return now

        seconds = self.restart(delete, 1)
        newest = max((pod["metadata"]["uid"] for pod in self.job.running_pods()), key=self.job.created.__getitem__)
        return 1000 * seconds, 1000 * (self.job.started[newest] - self.job.created[newest])

    def pause(self, new_pods: int, **spec: object) -> float:
        """The milliseconds between the last row before an edit and the first after it."""

        def edit(_: list[Json]) -> float:
            self.job.edit(**spec)
            return time.time()

        self.restart(edit, new_pods)
        return 1000 * (self.output.first(self.attempt) - self.output.last(self.attempt - 1))


def small_job(figures: Figures, folder: Path) -> None:
    def counting(edition: int) -> Json:
        spec = {"restartStrategy": cluster.NO_DELAY, "checkpointing": {"interval": "1s"}}
        return cluster.counting("small", cluster.numbers(RATE), f", {edition} AS edition", **spec)

    with cluster.running(folder) as api:
        trial = Trial(Job(api, counting(0)), cluster.Counts())
        figures.tell("A worker's process is killed; output resumes after", trial.kills(figures.runs), "ms", 200)

        deletions = [trial.deletion() for _ in range(DELETIONS_IN_A_RUN * figures.runs)]
        figures.tell("A pod is deleted; output resumes after", [whole for whole, _ in deletions], "ms")
        figures.tell("  of which the new pod's start takes", [start for _, start in deletions], "ms")
        figures.tell("  and the rest", [whole - start for whole, start in deletions], "ms", 200)

        up, down, edits = [], [], []
        for edition in range(1, figures.runs + 1):
            up.append(trial.pause(1, parallelism=WORKERS + 1))
            down.append(trial.pause(0, parallelism=WORKERS))
            edits.append(trial.pause(0, pipeline=counting(edition)["spec"]["pipeline"]))
            editions = {row["edition"] for _, row in trial.output.of(trial.attempt)}
            require(editions == {edition}, f"after edit {edition}, the rows are of {editions}")
        figures.tell(f"The pause of a rescale from {WORKERS} to {WORKERS + 1}", up, "ms", 500)
        figures.tell(f"The pause of a rescale from {WORKERS + 1} to {WORKERS}", down, "ms", 500)
        figures.tell("The pause of an edit to the SQL", edits, "ms", 500)


def probed(keys: int) -> Json:
    """Gives each key a text, and prints what a key holds whenever a probe names it."""
    rows = f"SELECT k, v, NULL AS id FROM texts UNION ALL SELECT id * {STRIDE} % {keys}, NULL, id FROM events"
    sql = f"SELECT k, count(*) AS n, max(id) AS last, length(max(v)) AS bytes FROM ({rows}) GROUP BY k"
    job = manifest(
        "large",
        {"schema": "id BIGINT", **cluster.numbers(RATE)},
        f"{sql} HAVING max(id) IS NOT NULL",
        {"stdout": {}, "envelope": "Debezium"},
        restartStrategy=cluster.NO_DELAY,
        checkpointing={"interval": "5s", "retain": 1, "retainFor": "0s"},
        podTemplate={"spec": {"containers": [{"name": "worker", "resources": {"limits": {"memory": "512Mi"}}}]}},
    )
    fields = {"k": {"kind": "Sequence", "start": 0, "end": keys - 1}, "v": {"length": TEXT_BYTES}}
    texts = {"name": "texts", "schema": "k BIGINT, v TEXT", "datagen": {"rowsPerSecond": 10**6, "fields": fields}}
    job["spec"]["pipeline"]["sources"].append(texts)
    return job


def until_loaded(job: Job, keys: int) -> float:
    """Waits until only probes are read any more, and returns the GiB in the checkpoint."""
    read, since = 0, time.monotonic()

    def has_read_more(status: Json) -> bool:
        return bool(status.get("records", {}).get("read", 0) > read)

    while True:
        status = job.until("progress", has_read_more, 600)
        if read >= keys and status["records"]["read"] - read < 2 * RATE * (time.monotonic() - since):
            return float(status["lastCheckpoint"]["bytes"] / 2**30)
        read, since = status["records"]["read"], time.monotonic()


def large_state(figures: Figures, folder: Path) -> None:
    keys = figures.scaled(KEYS)

    def is_right(event: Json) -> bool:
        row = event["after"]
        count = row["last"] // keys + 1 + (row["bytes"] is not None)
        return bool((row["k"], row["n"]) == (row["last"] * STRIDE % keys, count))

    with cluster.running(folder) as api:
        job, since = Job(api, probed(keys)), time.monotonic()
        size = until_loaded(job, keys)
        print(f"{keys:,} keys are loaded in {time.monotonic() - since:.0f} s", flush=True)
        trial = Trial(job, Output(is_right))
        restored, kills = trial.attempt + 1, trial.kills(figures.runs)
    for attempt in range(restored, trial.attempt + 1):
        lengths = {event["after"]["bytes"] for _, event in trial.output.of(attempt)}
        require(lengths == {TEXT_BYTES}, f"attempt {attempt} has found texts of {lengths} bytes")
    figures.tell(f"A worker's process is killed, with {size:.2f} GiB of state; output resumes after", kills, "ms", 300)
