"""A job under `streamjob run`, with its checkpoints in the bucket and each worker under a memory limit."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import bucket
from bucket import Bucket
from cgroup import Cgroup
from common import BINARY, WORKERS, Json, local_command, manifest, require, until
from counts import Counts

WORKER_STARTED = re.compile(r"worker (\d+) of attempt \d+ is process (\d+)")


def counting(counts: Counts, watch: bool = True) -> Json:
    source = {"schema": counts.shape.schema, "file": {"path": str(counts.input), "format": "Json", "watch": watch}}
    return manifest("bench", source, counts.shape.sql, {"stdout": {}})


class LocalJob:
    """Its files are in the folder, where standard output is `out`."""

    name = "streamjob"

    def __init__(self, job: Json, folder: Path, store: Bucket, interval: str, limit: int) -> None:
        self.job, self.folder, self.store, self.limit = job, folder, store, limit
        storage = {"url": f"s3://{bucket.NAME}/{folder.name}", "endpoint": store.proxy.endpoint, "secretName": "s3"}
        # One checkpoint is retained, as in Flink.
        job["spec"]["checkpointing"] = {"interval": interval, "retain": 1, "retainFor": "0s", "storage": storage}
        job["spec"]["restartStrategy"] = {"type": "FixedDelay", "attempts": 50, "delay": "0s"}
        (folder / "s3").mkdir()
        for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]:
            (folder / "s3" / key).write_text(bucket.KEY)
        self.cgroups, self.workers, self.log = list[Cgroup](), dict[int, int](), list[str]()
        self.began = 0.0

    def start(self, workers: int = WORKERS, binary: Path = BINARY, logs: str = "info") -> None:
        self.job["spec"]["parallelism"] = workers
        self.cgroups += [Cgroup(self.limit) for _ in range(len(self.cgroups), workers)]
        options = ["--use-storage", f"--secret=s3={self.folder}/s3", f"--status-file={self.folder}/status"]
        settings = {"STREAMJOB_MEMORY_LIMIT": str(self.limit), "STREAMJOB_LOG_FORMAT": "json", "RUST_LOG": logs}
        with (self.folder / "out").open("ab") as output:
            self.process = subprocess.Popen(
                [*local_command(self.job, self.folder, binary), *options],
                env=self.store.environment() | settings,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            )
        self.reader = threading.Thread(target=self.read_log, daemon=True)
        self.reader.start()

    def read_log(self) -> None:
        for line in self.process.stderr or []:
            self.log.append(line)
            if started := WORKER_STARTED.search(line):
                index, pid = map(int, started.groups())
                if index == 0:
                    self.began = time.time()
                self.workers[index] = pid
                self.cgroups[index].add(pid)

    def supervise(self) -> None:
        require(self.process.poll() is None, "streamjob has ended:\n" + "".join(self.log[-30:]))

    def until_finished(self) -> None:
        code = self.process.wait()
        self.reader.join()
        require(code == 0, "streamjob has failed:\n" + "".join(self.log[-30:]))

    def until_checkpoint(self, records: int) -> None:
        def holds_them() -> bool:
            self.supervise()
            file = self.folder / "status"
            return file.exists() and json.loads(file.read_text())["status"].get("records", {}).get("read") == records

        until("a checkpoint", holds_them)

    def crash(self, meanwhile: Callable[[], None]) -> None:
        """Kills a worker. Only the next attempt sees what is done meanwhile."""
        workers = list(self.workers.values())
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        meanwhile()
        os.kill(workers[-1], signal.SIGKILL)

    def attempt_began(self) -> float:
        """When the first process of the newest attempt was started."""
        return self.began

    def logged(self, message: str, since_line: int) -> list[Json]:
        lines = (line for line in self.log[since_line:] if f'"message":"{message}"' in line)
        return [json.loads(line[line.index("{") :]) for line in lines]

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
        self.reader.join()

    def close(self) -> None:
        if self.cgroups:
            self.stop()
        for cgroup in self.cgroups:
            cgroup.close()
