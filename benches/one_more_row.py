"""What one more row costs against a small and a large state, over many keys and on one."""

import json
import re
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from statistics import median

import duckdb  # type: ignore[import-not-found]
from common import Json, cpu_seconds, local_command, manifest, require, until
from figures import Figures, spread

SMALL, LARGE = 10_000, 10_000_000
# A sample changes as many rows and keys of the small state as of the large one.
SAMPLE = SMALL
# The columns that a query groups by.
KEYS = {"many": "many keys", "one": "one key"}
CHANGES = {"schema": "id BIGINT, {key} BIGINT, v BIGINT", "envelope": "Upsert", "primaryKey": "id"}
SCATTERED = CHANGES | {"schema": "id BIGINT, {key} BIGINT, scattered BIGINT"}
TOP_3 = "SELECT {0} AS x FROM events QUALIFY row_number() OVER (PARTITION BY {{key}} ORDER BY {0} DESC) <= 3"


@dataclass(frozen=True)
class Case:
    """The queries give a column `x`, whose count and sum are checked. `batch` is for DuckDB, where `sql` is not."""

    name: str
    source: Json
    sql: str
    batch: str | None = None

    @property
    def replaces(self) -> bool:
        return "primaryKey" in self.source


CASES = [
    Case("join", CHANGES, "SELECT v + k AS x FROM events JOIN keys ON {key} = k"),
    Case("min and max", CHANGES, "SELECT max(v) - min(v) AS x FROM events GROUP BY {key}"),
    Case("min and max, scattered", SCATTERED, "SELECT max(scattered) - min(scattered) AS x FROM events GROUP BY {key}"),
    Case("count(DISTINCT)", CHANGES, "SELECT count(DISTINCT v) AS x FROM events GROUP BY {key}"),
    Case("top 3", CHANGES, TOP_3.format("v")),
    Case("top 3, scattered", SCATTERED, TOP_3.format("scattered")),
    Case(
        "OVER",
        {"schema": "{key} BIGINT, v BIGINT, arrived TIMESTAMP", "eventTime": {"column": "arrived", "lateness": "1ms"}},
        "SELECT max(v) OVER (PARTITION BY {key} ORDER BY arrived RANGE INTERVAL '{size} milliseconds' PRECEDING) AS x"
        " FROM events",
    ),
    Case(
        "session",
        {"schema": "{key} BIGINT, visited TIMESTAMP", "eventTime": {"column": "visited", "lateness": "480h"}},
        "SELECT count(*) AS x"
        " FROM TABLE(SESSION(TABLE events PARTITION BY {key}, DESCRIPTOR(visited), INTERVAL '5 milliseconds'))"
        " GROUP BY {key}, window_start, window_end",
        "SELECT count(*) AS x FROM events GROUP BY {key}, visited",
    ),
]


class Input:
    """`size` rows to store, and then samples, in which each row replaces or revisits the oldest."""

    def __init__(self, folder: Path, size: int, samples: int) -> None:
        self.folder, self.size, self.samples = folder / f"rows-{size}", size, samples
        self.folder.mkdir()
        self.counts = dict[str, int]()
        self.write("0-stored", 0, size)
        for sample in range(samples):
            self.write(f"1-sample-{sample:03}", size + sample * SAMPLE, size + (sample + 1) * SAMPLE)
        # A much later row moves the watermark past all others.
        late = "TIMESTAMP '2021-01-01'"
        self.copy("2-closing", f"SELECT 0 AS id, 0 AS many, 0 AS one, 0 AS v, {late} AS arrived, {late} AS visited")
        self.copy("keys", f"SELECT range AS k FROM range({size // 10})")

    def write(self, name: str, first: int, end: int) -> None:
        size, start = self.size, "TIMESTAMP '2020-01-01'"
        self.copy(
            name,
            f"SELECT n, n % {size} AS id, id // 10 * 2654435761 % {size // 10} AS many, 0::BIGINT AS one, -n AS v,"
            " n * 2654435761 % 4294967296 AS scattered,"
            f" {start} + to_milliseconds(n) AS arrived, {start} + to_milliseconds(10 * id) AS visited"
            f" FROM range({first}, {end}) AS numbers(n)",
        )

    def copy(self, name: str, query: str) -> None:
        [self.counts[name]] = duckdb.execute(f"COPY ({query}) TO '{self.folder}/{name}.parquet'").fetchone()

    def answer(self, case: Case, key: str) -> Json:
        replaced = self.samples * SAMPLE if case.replaces else 0
        events = f"FROM '{self.folder}/[01]-*.parquet' WHERE n >= {replaced}"
        tables = f"events AS ({events}), keys AS (FROM '{self.folder}/keys.parquet')"
        query = totals((case.batch or case.sql).format(key=key, size=self.size))
        return dict(zip(["n", "total"], duckdb.execute(f"WITH {tables} {query}").fetchone()))


def totals(sql: str) -> str:
    return f"SELECT count(*) AS n, sum(x) AS total FROM ({sql})"


class Job:
    """A case on one worker, which watches a folder."""

    def __init__(self, case: Case, key: str, rows: Input, folder: Path) -> None:
        self.case, self.key, self.rows, self.folder = case, key, rows, folder / f"{key}-{rows.size}"
        (self.folder / "in").mkdir(parents=True)
        files = {"path": str(self.folder / "in"), "format": "Parquet", "watch": True}
        source = case.source | {"schema": case.source["schema"].format(key=key), "file": files}
        sql = totals(case.sql.format(key=key, size=rows.size))
        job = manifest("bench", source, sql, {"stdout": {}, "envelope": "Debezium"}, parallelism=1)
        job["spec"]["checkpointing"] = {"interval": "1s", "retain": 1, "retainFor": "0s"}
        job["spec"]["pipeline"]["state"] = {"memory": "8Gi"}
        self.fed = 0
        if "JOIN keys" in sql:
            keys = {"path": str(rows.folder / "keys.parquet"), "format": "Parquet"}
            job["spec"]["pipeline"]["sources"].append({"name": "keys", "schema": "k BIGINT", "file": keys})
            self.fed = rows.counts["keys"]
        command = [*local_command(job, self.folder), f"--status-file={self.folder}/status", "--silence=1m"]
        with (self.folder / "out").open("w") as output, (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=output, stderr=log)
        self.worker = int(until("the worker", lambda: re.search(r"attempt 1 is process (\d+)", self.log()))[1])

    def log(self) -> str:
        log = (self.folder / "log").read_text()
        require(self.process.poll() is None and "attempt 2" not in log, f"streamjob has failed:\n{log}")
        return log

    def feed(self, name: str) -> None:
        (self.folder / f"in/{name}.parquet").hardlink_to(self.rows.folder / f"{name}.parquet")
        self.fed += self.rows.counts[name]

    def has_checkpointed(self) -> bool:
        self.log()
        file = self.folder / "status"
        return file.exists() and json.loads(file.read_text())["status"].get("records", {}).get("read") == self.fed

    def require_answer(self) -> None:
        def is_given() -> bool:
            changes = (self.folder / "out").read_text().split("\n")[:-1]
            return bool(changes) and json.loads(changes[-1])["after"] == answer

        answer = self.rows.answer(self.case, self.key)
        until(f"{self.case.name} to give DuckDB's answer, {answer}", is_given, patience=120)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        rmtree(self.folder)


def against_state(figures: Figures, folder: Path) -> None:
    sizes = [SMALL, max(2 * SMALL, figures.scaled(LARGE))]
    inputs = [Input(folder, size, figures.runs) for size in sizes]
    print(f"One more row, against {sizes[0]:,} and {sizes[1]:,} stored rows", flush=True)
    for case in CASES:
        with ExitStack() as stack:
            jobs = [stack.enter_context(closing(Job(case, key, rows, folder))) for key in KEYS for rows in inputs]
            seconds_to_process(jobs, "0-stored")
            samples = [seconds_to_process(jobs, f"1-sample-{sample:03}") for sample in range(figures.runs)]
            if not case.replaces:
                for job in jobs:
                    job.feed("2-closing")
            for job in jobs:
                job.require_answer()
        microseconds = [[seconds / SAMPLE * 1e6 for seconds in of_job] for of_job in zip(*samples)]
        for where, small, large in zip(KEYS.values(), microseconds[::2], microseconds[1::2]):
            times = f"{spread(small, 'µs')}; {spread(large, 'µs')}"
            print(f"  {case.name}, {where}: {times}; ratio {median(large) / median(small):.2f}", flush=True)


def seconds_to_process(jobs: list[Job], file: str) -> list[float]:
    """Each worker's processor time, from the file's arrival until checkpoints hold it and all workers are idle."""

    def used() -> list[float]:
        return [cpu_seconds(job.worker) for job in jobs]

    def are_idle() -> bool:
        before = sum(used())
        time.sleep(0.3)
        return sum(used()) - before < 0.03

    before = used()
    for job in jobs:
        job.feed(file)
    until("a checkpoint", lambda: all(job.has_checkpointed() for job in jobs))
    until("the workers to be idle", are_idle, pause=0)
    return [now - then for now, then in zip(used(), before)]
