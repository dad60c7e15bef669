"""The tests' cluster with the release installed, and a small counting job on it."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from api import Api
from common import BINARY, ROOT, Json, manifest, require, until
from output import Output

CLUSTER = str(ROOT / "tests/cluster")
HOST = "10.77.0.1"
KEYS = 4
NO_DELAY = {"type": "FixedDelay", "attempts": 1_000_000, "delay": "0s"}


def inside(*command: str, text: str | None = None) -> str:
    return subprocess.check_output([CLUSTER, "exec", *command], input=text, text=True)


def get(kind: str, *selection: str) -> list[Json]:
    return list(json.loads(inside("kubectl", "get", kind, *selection, "--output=json"))["items"])


def apply(jobs: list[Json]) -> None:
    inside("kubectl", "create", "--filename=-", text=json.dumps({"apiVersion": "v1", "kind": "List", "items": jobs}))


@contextlib.contextmanager
def server(*command: str | Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs in the cluster's network for as long as it is entered."""
    with log.open("w") as file:
        process = subprocess.Popen([CLUSTER, "exec", *command], stdout=file, stderr=file, cwd=log.parent)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def running(folder: Path, **settings: object) -> Iterator[Api]:
    """`settings` are further values for the chart."""
    is_up = subprocess.run([CLUSTER, "running"], check=False).returncode == 0
    require(not is_up, "a test cluster is up; stop it with tests/cluster down")
    try:
        subprocess.run([CLUSTER, "up"], check=True)
        subprocess.run([ROOT / "tests/image", "streamjob", folder / "image.tar", BINARY], check=True)
        subprocess.run([CLUSTER, "load", folder / "image.tar"], check=True)
        keys = [f"--from-literal={key}=minioadmin" for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]]
        inside("kubectl", "create", "secret", "generic", "s3", *keys)
        storage = {"url": "s3://checkpoints/bench", "secretName": "s3", "endpoint": f"http://{HOST}:9000"}
        values = {"image": {"repository": "localhost/streamjob", "tag": "test"}, "defaults": {"storage": storage}}
        chart = ["streamjob", f"{ROOT}/charts/streamjob", "--namespace=operator", "--create-namespace"]
        inside("helm", "install", *chart, "--wait", "--values=-", text=json.dumps(values | settings))
        address = folder / "api.socket"
        address.unlink(missing_ok=True)
        with server("kubectl", "proxy", f"--unix-socket={address}", log=folder / "proxy.log"):
            until("kubectl proxy", lambda: "Starting to serve" in (folder / "proxy.log").read_text(), patience=30)
            yield Api(address)
    finally:
        subprocess.run([CLUSTER, "down"], check=True)


def counting(name: str, source: Json, columns: str = "", **spec: object) -> Json:
    """Counts the ids of `source` by their remainder, and prints each count with any further `columns`."""
    sql = f"SELECT id % {KEYS} AS k, count(*) AS n, max(id) AS last{columns} FROM events GROUP BY id % {KEYS}"
    # So small a request lets a hundred of them onto two nodes.
    worker = {"name": "worker", "resources": {"requests": {"cpu": "5m"}}}
    spec.setdefault("podTemplate", {"spec": {"containers": [worker]}})
    return manifest(name, {"schema": "id BIGINT", **source}, sql, {"stdout": {}}, **spec)


def numbers(rate: int) -> Json:
    """A source of the ids 0, 1, 2... After a restore, its first row comes at once, whatever the rate."""
    return {"datagen": {"rowsPerSecond": rate, "fields": {"id": {"kind": "Sequence", "start": 0, "end": 10**12}}}}


class Counts(Output):
    """The output of `counting`."""

    def __init__(self) -> None:
        super().__init__(lambda row: bool(row["last"] == KEYS * (row["n"] - 1) + row["k"]))

    def first(self, attempt: int) -> float:
        """Checks that every attempt but the first went on from restored counts."""
        lowest = min(row["last"] for _, row in self.of(attempt))
        require(attempt == 1 or lowest >= KEYS, f"attempt {attempt} began again at row {lowest}")
        return super().first(attempt)
