"""A large state of which little changes: how long its checkpoints pause the job, and how much they write."""

import contextlib
from pathlib import Path

import bucket
from bucket import DELAYS
from counts import NUMBERS, Counts, first_records
from figures import Figures
from local_job import LocalJob, counting

KEYS = 10_000_000
# The state fits in memory.
WORKER_LIMIT = 4 * 2**30
# The changes add up to 1.6 times the state, which takes it through a full compaction.
CHECKPOINTS = 160


def few_changes(figures: Figures, folder: Path) -> None:
    keys = figures.scaled(KEYS)
    pauses, sizes = {delay: list[float]() for delay in DELAYS}, []
    with bucket.running(folder / "checkpoints") as store:
        counts = Counts(folder / "checkpoints/job", NUMBERS, keys)
        counts.load(first_records(folder, NUMBERS, keys))
        with contextlib.closing(LocalJob(counting(counts), counts.folder, store, "500ms", WORKER_LIMIT)) as job:
            job.start(logs="info,streamjob_engine=debug")
            job.until_checkpoint(counts.fed)
            store.until_quiet(5)
            before = store.proxy.uploaded()
            for delay in DELAYS:
                with store.proxy.delaying(delay):
                    for _ in range(CHECKPOINTS // len(DELAYS)):
                        pauses[delay].append(pause_milliseconds(job, counts))
                        sizes.append(store.stored_bytes())
            store.until_quiet(5)
            written = store.proxy.uploaded() - before
            counts.until_counted(job.supervise)

    # At other times the bucket also holds old values, and the files of a compaction.
    whole = min(sizes)
    figures.tell(f"The state of {keys:,} keys", [whole / 2**20], "MiB")
    percent = 100 * written / CHECKPOINTS / whole
    figures.tell("  a checkpoint of 1% of them writes, compaction included", [percent], "%", 5)
    figures.tell("  the bucket holds at the most", [max(sizes) / whole], "times the state")
    for delay, where in DELAYS.items():
        figures.tell(f"  it pauses reading, {where}", pauses[delay], "ms", 20)
        figures.tell("    at the most", [max(pauses[delay])], "ms", 20)


def pause_milliseconds(job: LocalJob, counts: Counts) -> float:
    """Changes 1% of the keys. Returns the longest pause of any worker until a checkpoint holds them."""
    counts.draft(counts.keys // 100, files=1, repeats=False)
    lines = len(job.log)
    counts.release()
    job.until_checkpoint(counts.fed)
    return 1000 * float(max(snapshot["pause_seconds"] for snapshot in job.logged("snapshot", lines)))
