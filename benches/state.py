"""A large state of which little changes: what its checkpoints and a restore cost, from the workers' own logs."""

import json
import os
import signal
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean

import data
from common import WORKERS, Json, local_command, manifest, mebibytes, require, until
from figures import Figures

KEYS = 10_000_000
CHANGING = KEYS // 100
# In a state file: a BIGINT key, a count and a sum, their two lengths, and a time.
WHOLE = KEYS * (9 + 9 + 17 + 2 + 1)
# Every shard gets a new base in this many.
CHECKPOINTS = 32
# Has no factor in common with KEYS, so that its multiples are all different keys.
STRIDE = 7_368_787


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder, self.fed = folder, 0
        (folder / "in").mkdir(parents=True)
        source = {"schema": "k BIGINT, amount INT", "file": {"path": "in", "format": "Json", "watch": True}}
        sql = "SELECT k, count(*) AS n, sum(amount) AS total FROM events GROUP BY k"
        command = local_command(manifest("bench", source, sql, {"file": {"path": "out"}}), folder)
        logging = {"STREAMJOB_LOG_FORMAT": "json", "RUST_LOG": "streamjob::pipeline=debug"}
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*command, f"--status-file={folder}/status"], env=os.environ | logging, stderr=log
            )

    def feed(self, rows: int) -> None:
        """Returns once a checkpoint holds them."""
        select = f"SELECT value * {STRIDE} % {KEYS} AS k, 1 AS amount FROM range({self.fed}, {self.fed + rows})"
        data.session(1).sql(f"COPY ({select}) TO '{self.folder}/draft.json'").collect()
        (self.folder / "draft.json").rename(self.folder / f"in/{self.fed:09}.json")
        self.fed += rows
        until("a checkpoint", lambda: self.status().get("records", {}).get("read") == self.fed)

    def status(self) -> Json:
        file = self.folder / "status"
        return dict(json.loads(file.read_text())["status"]) if file.exists() else {}

    def logged(self, message: str) -> list[Json]:
        lines = (self.folder / "log").read_text().splitlines()
        return [json.loads(line[line.index("{") :]) for line in lines if f'"message":"{message}"' in line]

    def workers(self) -> list[int]:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        children = [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
        return [pid for pid in children if b"worker" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")]


def large_state(figures: Figures, folder: Path) -> None:
    job = Job(folder / "state")
    try:
        job.feed(KEYS)
        before = len(job.logged("snapshot"))

        for _ in range(CHECKPOINTS):
            job.feed(CHANGING)
        by_checkpoint = defaultdict(list)
        for snapshot in job.logged("snapshot")[before:]:
            by_checkpoint[snapshot["checkpoint"]].append(snapshot)
        written = [sum(snapshot["state_bytes"] for snapshot in snapshots) for snapshots in by_checkpoint.values()]
        pauses = [
            1000 * max(snapshot["pause_seconds"] for snapshot in snapshots) for snapshots in by_checkpoint.values() if snapshots[0]["state_bytes"]
        ]
        resident, peak = (sum(mebibytes(pid, field) for pid in job.workers()) for field in ["RssAnon", "VmHWM"])

        os.kill(job.workers()[0], signal.SIGKILL)
        restores = until(
            "the restore", lambda: found if len(found := job.logged("restored state")) == WORKERS else None
        )
        job.feed(CHANGING)
        restore_peak = sum(mebibytes(pid, "VmHWM") for pid in job.workers())
    finally:
        job.process.terminate()
        job.process.wait()
    check(job)
    seconds = max(restore["seconds"] for restore in restores)
    figures.tell(f"The state of {KEYS:,} keys", [WHOLE / 2**20], "MiB")
    figures.tell("  a checkpoint of 1% of them writes on average", [100 * mean(filter(None, written)) / WHOLE], "%", 5)
    figures.tell("  and pauses reading for", pauses, "ms")
    figures.tell("  at the most", [max(pauses)], "ms", 100)
    figures.tell("  its restore takes", [seconds], "s")
    figures.tell("  which is", [sum(restore["bytes"] for restore in restores) / 2**20 / seconds], "MiB/s")
    for when, mib in [("while running", resident), ("at its peak", peak), ("at a restore's peak", restore_peak)]:
        figures.tell(f"  memory per key {when}", [mib * 2**20 / KEYS], "bytes")


def check(job: Job) -> None:
    """Each row that was fed raised its key's count by one, and no update is there twice."""
    for file in list((job.folder / "out").glob("[!_]*")):
        file.rename(file.with_suffix(".json"))
    context = data.session(output=("k BIGINT, n BIGINT", job.folder / "out"))
    found = context.sql("SELECT n, count(*) AS rows, count(DISTINCT k) AS keys FROM output GROUP BY n ORDER BY n")
    right = [{"n": n, "rows": keys, "keys": keys} for n, keys in [(1, KEYS), (2, job.fed - KEYS)]]
    require(found.to_pylist() == right, f"the counts are {found.to_pylist()}, not {right}")
