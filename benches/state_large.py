"""State larger than memory: random updates, restores and requests to the bucket, for us and for Flink."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import bucket
from bucket import DELAYS, Bucket
from common import WORKERS, until
from counts import TEXTS, Counts, first_records
from figures import Figures
from flink_job import FlinkJob
from local_job import LocalJob, counting
from proxy import KINDS

# A key holds about 1 KiB.
KEYS, FEW_KEYS = 4 * 2**20, 40 * 2**10
WORKER_LIMIT = 512 * 2**20
INTERVAL_SECONDS = 10
BACKLOG = 200_000
WARM_UP_SECONDS = 5

Job = LocalJob | FlinkJob


def ours(figures: Figures, folder: Path) -> None:
    few = min(FEW_KEYS, figures.scaled(KEYS))
    # Each restore first waits for a checkpoint, so the short interval only saves time.
    with loaded(LocalJob, few, folder, "2s") as (job, counts, store):
        small = {delay: restores(figures, job, counts, store, delay)[0] for delay in DELAYS}
    with loaded(LocalJob, figures.scaled(KEYS), folder, f"{INTERVAL_SECONDS}s") as (job, counts, store):
        large = measure(figures, job, counts, store)
        assert isinstance(job, LocalJob)
        kill_and_rescale(figures, job, counts, store)
        tell_memory(figures, job)
    for delay, where in DELAYS.items():
        figures.tell(f"Restore until the first output, {where}", large[delay], "s", 1)
        figures.tell(f"  with {few / 2**10:.0f} MiB of state", small[delay], "s", 1)
        figures.tell("  so large state takes", [median(large[delay]) / median(small[delay])], "times as long", 1.5)


def flink(figures: Figures, folder: Path) -> None:
    with loaded(FlinkJob, figures.scaled(KEYS), folder, f"{INTERVAL_SECONDS}s") as (job, counts, store):
        for delay, seconds in measure(figures, job, counts, store).items():
            figures.tell(f"Flink's restore until the first output, {DELAYS[delay]}", seconds, "s")
        tell_memory(figures, job)


@contextlib.contextmanager
def loaded(side: type[Job], keys: int, folder: Path, interval: str) -> Iterator[tuple[Job, Counts, Bucket]]:
    """A running job whose last checkpoint holds every key."""
    records = first_records(folder, TEXTS, keys)
    with bucket.running(folder / "large") as store:
        counts = Counts(folder / "large/job", TEXTS, keys)
        counts.load(records)
        job: Job
        if side is FlinkJob:
            job = FlinkJob(counts, store, interval, WORKER_LIMIT)
        else:
            job = LocalJob(counting(counts), counts.folder, store, interval, WORKER_LIMIT)
        with contextlib.closing(job):
            since = time.monotonic()
            job.start()
            settle(job, counts)
            size = f"{store.stored_bytes() / 2**20:,.0f} MiB in the bucket"
            print(f"{job.name} has loaded {keys:,} keys in {time.monotonic() - since:.0f} s, with {size}", flush=True)
            yield job, counts, store


def settle(job: Job, counts: Counts) -> None:
    counts.until_counted(job.supervise)
    job.until_checkpoint(counts.fed)
    counts.remove_input()


def measure(figures: Figures, job: Job, counts: Counts, store: Bucket) -> dict[int, list[float]]:
    """What both sides go through. Returns, by delay, the seconds of restores until their first output."""
    for delay, where in DELAYS.items():
        with store.proxy.delaying(delay):
            random_updates(figures, job, counts, store, where)
    settle(job, counts)
    store.until_quiet(INTERVAL_SECONDS)
    before = store.proxy.requests()
    time.sleep(3 * INTERVAL_SECONDS)
    tell_requests(figures, "  requests when idle", store.proxy.requests() - before, 3 * INTERVAL_SECONDS)

    first_output = {}
    for delay, where in DELAYS.items():
        first_output[delay], cleared = restores(figures, job, counts, store, delay)
        title = f"Restore until a backlog of {figures.scaled(BACKLOG):,} is cleared, {where}"
        figures.tell(f"{job.name}: {title}", cleared, "s")
        figures.compare_later(title, job.name, cleared, "s", 1)
    return first_output


def random_updates(figures: Figures, job: Job, counts: Counts, store: Bucket, where: str) -> None:
    began, first = time.monotonic(), counts.counted

    def keep_busy(seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            # Some seconds of work always wait: enough that the job never idles, and little enough to finish soon.
            rate = (counts.counted - first) / (time.monotonic() - began)
            if counts.fed - counts.counted < (waiting := max(BACKLOG // 2, int(4 * rate))):
                counts.draft(waiting // 2, files=WORKERS)
                counts.release()
            time.sleep(0.25)
            job.supervise()
            counts.check_new_output()

    keep_busy(WARM_UP_SECONDS)
    since, counted = time.monotonic(), counts.counted
    requests, uploaded = store.proxy.requests(), store.proxy.uploaded()
    keep_busy(figures.seconds)
    seconds, updates = time.monotonic() - since, max(1, counts.counted - counted)
    figures.tell(f"{job.name}: Random updates, {where}", [updates / seconds], "a second")
    figures.compare_later(f"A million random updates, {where}", job.name, [1e6 * seconds / updates], "s", 2)
    advice = "" if updates >= counts.keys else "; raise --seconds to be sure of a full compaction"
    figures.tell(f"  in {seconds:.0f} s they add up to", [updates / counts.keys], f"times the keys{advice}")
    figures.tell("  and upload, compaction included", [(store.proxy.uploaded() - uploaded) / updates], "bytes each")
    tell_requests(figures, "  requests when busy", store.proxy.requests() - requests, seconds)


def restores(figures: Figures, job: Job, counts: Counts, store: Bucket, delay: int) -> tuple[list[float], list[float]]:
    """The seconds from the start of an attempt with an empty disk to its first row, and to the end of its backlog."""

    def has_output() -> bool:
        job.supervise()
        return counts.has_new_output()

    first_output, cleared = [], []
    # Flink downloads all of its state each time, so it gets fewer samples.
    for _ in range(max(1, figures.runs // 3) if isinstance(job, FlinkJob) else figures.runs):
        settle(job, counts)
        while counts.has_new_output():
            counts.check_new_output()
        counts.draft(figures.scaled(BACKLOG))
        with store.proxy.delaying(delay):
            job.crash(meanwhile=counts.release)
            until("the first output", has_output, 0.005)
            first = time.time()
            counts.until_counted(job.supervise)
            last, began = time.time(), job.attempt_began()
        first_output.append(first - began)
        cleared.append(last - began)
    return first_output, cleared


def kill_and_rescale(figures: Figures, job: LocalJob, counts: Counts, store: Bucket) -> None:
    """Both come in the middle of a backlog."""

    def begin_backlog() -> None:
        counts.draft(figures.scaled(BACKLOG))
        counts.release()
        counts.until_counted(job.supervise, counts.fed - figures.scaled(BACKLOG) * 3 // 4)

    with store.proxy.delaying(max(DELAYS)):
        begin_backlog()
        job.crash(meanwhile=lambda: None)
        begin_backlog()
        job.stop()
        job.start(WORKERS + 1)
        begin_backlog()
        settle(job, counts)
    print(f"Through a kill and a rescale from {WORKERS} to {WORKERS + 1}, {counts.fed:,} records are counted right")


def tell_requests(figures: Figures, what: str, requests: Counter[str], seconds: float) -> None:
    kinds = ", ".join(f"{requests[kind] * 3600 / seconds:,.0f} {kind}" for kind in KINDS)
    figures.tell(what, [requests.total() * 3600 / seconds], f"an hour ({kinds})")


def tell_memory(figures: Figures, job: Job) -> None:
    peak = max(cgroup.peak_bytes for cgroup in job.cgroups) / 2**20
    figures.tell(f"{job.name}: The peak memory of a process, without the page cache", [peak], "MiB")
    figures.tell("  and it was OOM killed", [sum(cgroup.oom_kills() for cgroup in job.cgroups)], "times", 1)
