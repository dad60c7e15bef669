"""What every benchmark needs: the binary, manifests, waiting, and what the kernel knows of a process."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("STREAMJOB_BENCH_BINARY", ROOT / "target/release/streamjob")).resolve()
WORKERS = 2

Json = dict[str, Any]
T = TypeVar("T")


def manifest(name: str, source: Json, sql: str, sink: Json, **spec: object) -> Json:
    """A job of one step over the source `events`."""
    pipeline = {
        "sources": [{"name": "events", **source}],
        "steps": [{"name": "result", "sql": sql}],
        "sinks": [{"name": "out", **sink}],
    }
    return {
        "apiVersion": "streamjob.dev/v1alpha1",
        "kind": "StreamJob",
        "metadata": {"name": name},
        "spec": {"parallelism": WORKERS, "checkpointing": {"interval": "2s"}, "pipeline": pipeline, **spec},
    }


def local_command(job: Json, folder: Path, binary: Path = BINARY) -> list[str]:
    (folder / "job.yaml").write_text(json.dumps(job))
    return [str(binary), "run", str(folder / "job.yaml"), f"--state-dir={folder}/state"]


def until(what: str, look: Callable[[], T | None], pause: float = 0.02, patience: float = 600) -> T:
    deadline = time.monotonic() + patience
    while not (found := look()):
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(pause)
    return found


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def mebibytes(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(pid: int) -> float:
    """Threads that have ended included, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)
