"""State that fits in memory: finite jobs from start to exit, against an older binary."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path

import bucket
import data
from bucket import DELAYS, Bucket
from common import BINARY, Json, manifest, require
from counts import NUMBERS, Counts, first_records
from figures import Figures
from local_job import LocalJob, counting
from state_checkpoints import KEYS, WORKER_LIMIT


def against_baseline(figures: Figures, folder: Path) -> None:
    if not (name := os.environ.get("STREAMJOB_BENCH_BASELINE")):
        print("State that fits in memory: skipped. Set STREAMJOB_BENCH_BASELINE to an older streamjob binary.")
        return
    baseline, keys = Path(name).resolve(), figures.scaled(KEYS)
    require(baseline.is_file(), f"STREAMJOB_BENCH_BASELINE: {baseline} is not a file")
    events = data.generate(folder / "state-events.json", figures.scaled(data.ROWS), figures.scaled(data.KEYS))
    jobs: dict[str, Callable[[Path, Bucket, Path], float]] = {
        data.GROUP.title: functools.partial(few_keys, events),
        f"Count and sum of {keys:,} keys": functools.partial(many_keys, first_records(folder, NUMBERS, keys), keys),
    }
    for title, job in jobs.items():
        for delay, where in DELAYS.items():
            ours, theirs = list[float](), list[float]()
            # In turns, so that a slow minute of the machine falls on both.
            for binary, samples in [(baseline, theirs), (BINARY, ours)] * figures.runs:
                with bucket.running(folder / "small") as store, store.proxy.delaying(delay):
                    samples.append(job(folder / "small/job", store, binary))
                os.sync()
            figures.compare(f"{title}, {where}", ours, "the older binary", theirs, "s", 0.9)


def few_keys(events: Path, folder: Path, store: Bucket, binary: Path) -> float:
    folder.mkdir()
    source, output = {"schema": data.SCHEMA, "file": {"path": str(events)}}, folder / "files"
    seconds = run(manifest("bench", source, data.GROUP.ours, {"file": {"path": str(output)}}), folder, store, binary)
    data.check(data.GROUP, events, output, binary.name)
    return seconds


def many_keys(records: Path, keys: int, folder: Path, store: Bucket, binary: Path) -> float:
    """Every key, and then a third as many random updates."""
    counts = Counts(folder, NUMBERS, keys)
    counts.load(records)
    counts.draft(keys // 3)
    counts.release()
    seconds = run(counting(counts, watch=False), folder, store, binary)
    while counts.has_new_output():
        counts.check_new_output()
    require(counts.counted == counts.fed, f"{binary.name} counted {counts.counted} of {counts.fed} records")
    return seconds


def run(spec: Json, folder: Path, store: Bucket, binary: Path) -> float:
    with contextlib.closing(LocalJob(spec, folder, store, "2s", WORKER_LIMIT)) as job:
        since = time.monotonic()
        job.start(binary=binary)
        job.until_finished()
        return time.monotonic() - since
