"""The processes in the cluster's pods, as this machine numbers them: each pod's first, and the worker below it."""

import contextlib
import os
import signal
import time
from pathlib import Path

from common import Json, require

# Searching all processes is slow, so each container's first is remembered.
FIRST = dict[str, int]()


def container_of(pid: int) -> str | None:
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
        return next(line for line in lines if ":memory:" in line).rsplit("/")[-1]
    return None


def first(pod: Json) -> int | None:
    """The first process of the pod's container, unless that has ended."""
    container = pod["status"]["containerStatuses"][0]["containerID"].split("//")[1]
    if container not in FIRST:
        for file in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                numbers = next(line for line in file.read_text().splitlines() if line.startswith("NSpid:")).split()
                if numbers[-1] == "1" and (found := container_of(int(numbers[1]))):
                    FIRST[found] = int(numbers[1])
    pid = FIRST.get(container)
    return pid if pid and container_of(pid) == container else None


def child(pod: Json) -> int | None:
    """The worker that the pod's supervisor has started, if there is one just now."""
    with contextlib.suppress(OSError):
        for file in Path(f"/proc/{first(pod)}/task").glob("*/children"):
            with contextlib.suppress(OSError, IndexError):
                return int(file.read_text().split()[0])
    return None


def of(pod: Json) -> list[int]:
    return [pid for pid in [first(pod), child(pod)] if pid]


def kill_workers(pods: list[Json]) -> float:
    """Kills each pod's child, and returns when."""
    victims = [pid for pid in map(child, pods) if pid]
    require(len(victims) == len(pods), "a pod has no worker below its first process")
    now = time.time()
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    return now
