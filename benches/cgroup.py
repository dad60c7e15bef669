"""A memory limit as a container has it: a child of the benchmark's own cgroup, which counts the page cache too."""

import contextlib
import functools
import os
import sys
import tempfile
import threading
from pathlib import Path

from common import until

ROOT = Path("/sys/fs/cgroup")
IS_V1 = (ROOT / "memory/memory.limit_in_bytes").exists()


@functools.cache
def parent() -> Path:
    """Call it before starting any process, since with v2 the benchmark must be alone in its cgroup."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = Path(f"{ROOT}/memory{groups['memory']}" if IS_V1 else f"{ROOT}{groups['']}")
    alone = IS_V1 or (own / "cgroup.procs").read_text().split() == [str(os.getpid())]
    if not (alone and os.access(own, os.W_OK)):
        way_out = "as root" if IS_V1 else "under `systemd-run --user --scope --property=Delegate=yes`"
        sys.exit(f"cannot limit memory below {own}. Run the benchmark {way_out}.")
    if not IS_V1:
        # A cgroup that limits its children may hold no process itself.
        (own / "bench").mkdir()
        (own / "bench/cgroup.procs").write_text(str(os.getpid()))
        (own / "cgroup.subtree_control").write_text("+memory")
    return own


class Cgroup:
    def __init__(self, limit: int) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="bench-", dir=parent()))
        memory, swap = ("limit_in_bytes", "memsw.limit_in_bytes") if IS_V1 else ("max", "swap.max")
        (self.folder / f"memory.{memory}").write_text(str(limit))
        if (self.folder / f"memory.{swap}").exists():
            (self.folder / f"memory.{swap}").write_text(str(limit if IS_V1 else 0))
        self.peak_bytes, self.closed = 0, threading.Event()
        self.sampler = threading.Thread(target=self.sample, daemon=True)
        self.sampler.start()

    def add(self, pid: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            (self.folder / "cgroup.procs").write_text(str(pid))

    def sample(self) -> None:
        """The kernel's own peak includes the page cache, and so is always the limit."""
        while not self.closed.wait(0.1):
            self.peak_bytes = max(self.peak_bytes, self.field("memory.stat", "rss" if IS_V1 else "anon"))

    def oom_kills(self) -> int:
        return self.field("memory.oom_control" if IS_V1 else "memory.events", "oom_kill")

    def field(self, file: str, name: str) -> int:
        return int(dict(line.split() for line in (self.folder / file).read_text().splitlines())[name])

    def close(self) -> None:
        self.closed.set()
        self.sampler.join()
        until("a cgroup's processes to end", lambda: not (self.folder / "cgroup.procs").read_text(), patience=60)
        self.folder.rmdir()
