"""What a job on the cluster has printed, by attempt and by the container runtime's clock.

It reads the nodes' log files, which costs the cluster nothing, and keeps them open, so they outlive their pods.
"""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TextIO

from common import Json, require

NODES = Path("/var/tmp/test-cluster")
BEGINS = re.compile(r"attempt (\d+) begins in this pod, after attempt (\d+)")

Rows = list[tuple[float, Json]]


class PodLog:
    def __init__(self, pod: Json) -> None:
        metadata = pod["metadata"]
        name = f"{metadata['namespace']}_{metadata['name']}_{metadata['uid']}"
        self.path = NODES / pod["spec"]["nodeName"] / "log/pods" / name / "worker/0.log"
        self.file: TextIO = self.path.open()
        self.inode = self.path.stat().st_ino
        self.rest: str = self.file.read()
        begins = BEGINS.search(self.rest)
        self.attempt = int(begins[2] if begins else metadata["labels"]["streamjob.dev/attempt"])

    def new_lines(self) -> list[str]:
        is_rotated = self.path.exists() and self.path.stat().st_ino != self.inode
        text = self.rest + self.file.read()
        if is_rotated:
            self.file, self.inode = self.path.open(), self.path.stat().st_ino
            text += self.file.read()
        *lines, self.rest = text.split("\n")
        return lines

    def new_rows(self) -> Iterator[tuple[int, float, Json]]:
        for line in self.new_lines():
            stamp, stream, _, text = line.split(" ", 3)
            if begins := BEGINS.search(text):
                self.attempt = int(begins[1])
            elif stream == "stdout":
                # A kill may leave half a row, and then an empty line.
                with contextlib.suppress(json.JSONDecodeError):
                    yield self.attempt, datetime.fromisoformat(stamp).timestamp(), json.loads(text)


class Output:
    def __init__(self, is_right: Callable[[Json], bool]) -> None:
        self.is_right, self.logs, self.rows = is_right, dict[str, PodLog](), defaultdict[int, Rows](list)

    def read(self, pods: list[Json]) -> None:
        """Checks the new rows of these running pods, and of all that it was given before."""
        self.logs |= {pod["metadata"]["uid"]: PodLog(pod) for pod in pods if pod["metadata"]["uid"] not in self.logs}
        for log in self.logs.values():
            for attempt, at, row in log.new_rows():
                require(self.is_right(row), f"attempt {attempt} has printed a wrong row: {row}")
                self.rows[attempt].append((at, row))

    def of(self, attempt: int) -> Rows:
        require(bool(self.rows[attempt]), f"attempt {attempt} has printed nothing")
        return self.rows[attempt]

    def first(self, attempt: int) -> float:
        return min(at for at, _ in self.of(attempt))

    def last(self, attempt: int) -> float:
        return max(at for at, _ in self.of(attempt))
