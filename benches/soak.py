#!/usr/bin/env python3
"""Inflicts real faults on one job on the test cluster, and then checks every row.

The job joins two topics of Apache Kafka and sums the result, into Kafka and PostgreSQL, exactly once. Rows arrive all
along. Exits 1 if one is lost, doubled or wrong, or if a killed worker was recorded as Unresponsive.

It needs what tests/cluster needs, and the servers that tests/run installs. STREAMJOB_BENCH_BINARY names the binary,
which is target/release/streamjob by default.
"""

import argparse
import contextlib
import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cluster
import soak_rows
import soak_servers
from api import Job
from common import BINARY, Json, manifest, require
from soak_faults import SILENCE_SECONDS, Faults
from soak_rows import Row
from soak_servers import BROKER, DATABASE

PARALLELISM = 3
JOINED = """SELECT p.id AS payment, o.id AS order_id, o.customer, o.amount + p.tip AS total
FROM orders o JOIN payments p ON p.order_id = o.id"""
TOTALS = "SELECT customer, count(*) AS n, sum(total) AS total FROM joined GROUP BY customer"
# The first has no key, which would refuse a doubled row and so hide it.
TABLES = """CREATE TABLE joined (payment bigint, order_id bigint, customer bigint, total bigint);
CREATE TABLE totals (customer bigint PRIMARY KEY, n bigint, total bigint)"""


def job_manifest() -> Json:
    def source(name: str, schema: str) -> Json:
        return {"name": name, "schema": schema, "kafka": {"brokers": BROKER, "topic": name}}

    def sinks(step: str, **key: str) -> list[Json]:
        common = {"from": step, "delivery": "ExactlyOnce"}
        return [
            {"name": f"{step}_topic", **common, "kafka": {"brokers": BROKER, "topic": step, **key}},
            {"name": f"{step}_table", **common, "postgres": {"url": DATABASE, "table": step, **key}},
        ]

    pipeline = {
        "sources": [
            source("orders", "id BIGINT, customer BIGINT, amount BIGINT"),
            source("payments", "id BIGINT, order_id BIGINT, tip BIGINT"),
        ],
        "steps": [{"name": "joined", "sql": JOINED}, {"name": "totals", "sql": TOTALS}],
        "sinks": sinks("joined") + sinks("totals", key="customer"),
        # The join soon outgrows this, so that its rows come from the disk cache.
        "state": {"memory": "8Mi"},
    }
    job = manifest("soak", {}, "", {}, parallelism=PARALLELISM, restartStrategy=cluster.NO_DELAY)
    job["spec"] |= {"pipeline": pipeline, "checkpointing": {"interval": "200ms", "retainFor": "0s"}}
    return job


def inflict(faults: Faults, count: int) -> None:
    seconds, began = defaultdict[str, list[float]](list), time.monotonic()
    try:
        for number, kind in enumerate(faults.schedule(count), 1):
            workers, since = faults.until_ready(), time.monotonic()
            faults.kinds[kind][1](workers)
            seconds[kind].append(time.monotonic() - since)
            if number % max(1, count // 40) == 0:
                progress = f"attempt {faults.job.status['attempt']} after {time.monotonic() - began:.0f} s"
                print(f"{number} of {count} faults, {progress}; the last: {kind}", flush=True)
    finally:
        print(f"\n{'Fault':32}{'Times':>6}  Running again after: median, longest")
        for kind in filter(seconds.__contains__, faults.kinds):
            print(f"{kind:32}{len(seconds[kind]):6}  {median(seconds[kind]):.2f} s, {max(seconds[kind]):.2f} s")


def check_causes(faults: Faults) -> bool:
    job = faults.job
    causes = Counter(reason for _, _, reason in job.failures)
    print(f"{job.status['attempt']} attempts in {len(job.created)} pods; the causes: {dict(causes.most_common())}")
    blamed = sorted(killed for killed in faults.killed if (*killed, "Unresponsive") in job.failures)
    print(f"Killed workers that were recorded as Unresponsive, by attempt and number: {blamed or 'none'}")
    return not blamed


def finish(job: Job, records: int) -> None:
    """Suspending the job publishes all that it has read. If it never reads all, the check says what is missing."""
    job.watch.wait(lambda: job.status.get("records", {}).get("read", 0) >= records, 120)
    job.edit(suspend=True)
    status = job.until("the job to be suspended", lambda status: status["phase"] == "Suspended")
    print(f"{records:,} records were sent, and the job has counted {status['records']['read']:,}")


def check_rows(count: int, query: Callable[[str], list[Row]]) -> bool:
    joined = soak_rows.joined(count)
    totals = soak_rows.totals(joined)
    verdicts = [
        soak_rows.compare("The join in Kafka", joined, soak_servers.messages("joined")),
        soak_rows.compare("The join in PostgreSQL", joined, query("TABLE joined")),
        soak_rows.compare("The totals in Kafka", totals, soak_rows.latest(soak_servers.messages("totals"))),
        soak_rows.compare("The totals in PostgreSQL", totals, query("TABLE totals")),
    ]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--rate", type=int, default=200, help="orders a second, and as many payments")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.faults < 1 or arguments.rate < 1:
        parser.error("--faults and --rate must be 1 or more")
    require(BINARY.exists(), f"{BINARY} is missing; build it, or set STREAMJOB_BENCH_BINARY")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # PostgreSQL runs as another user.
        folder.chmod(0o755)
        api = stack.enter_context(cluster.running(folder, silence=f"{SILENCE_SECONDS}s"))
        stack.enter_context(soak_servers.kafka(folder / "kafka", ["orders", "payments", "joined", "totals"]))
        query = stack.enter_context(soak_servers.postgres(folder / "postgres"))
        query(TABLES)
        stop_feeding = stack.enter_context(soak_servers.feeding(arguments.rate))
        faults = Faults(Job(api, job_manifest()), random.Random(arguments.seed), PARALLELISM)
        inflict(faults, arguments.faults)
        count = stop_feeding()
        finish(faults.job, 2 * count)
        return 0 if all([check_causes(faults), check_rows(count, query)]) else 1


if __name__ == "__main__":
    sys.exit(main())
