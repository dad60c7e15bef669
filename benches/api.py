"""The cluster's API without a process for each request, so that looking takes little from what is being timed."""

import contextlib
import http.client
import json
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from common import Json, require

PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/streamjob.dev/v1alpha1/namespaces/default/streamjobs"
WORKER_PODS = f"{PODS}?labelSelector=streamjob.dev/role%3Dworker"

T = TypeVar("T")


class Api:
    """A client of the `kubectl proxy` that listens on `address`."""

    def __init__(self, address: Path) -> None:
        self.address = address

    def open(self, method: str, path: str, body: Json | None = None) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.address))
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": kind})
        return connection.getresponse()

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        with self.open(method, path, body) as response:
            answer = dict(json.load(response))
        is_gone = method == "DELETE" and response.status == 404
        require(response.status < 300 or is_gone, f"{method} {path}: {answer.get('message')}")
        return answer

    def items(self, path: str) -> list[Json]:
        return list(self.request("GET", path)["items"])


class Watch:
    """The objects at `path`, kept fresh until the API goes away. `on_change` gets each version as it arrives."""

    def __init__(self, api: Api, path: str, on_change: Callable[[Json], None] = lambda _: None) -> None:
        self.objects, self.changed = dict[str, Json](), threading.Condition()
        path += f"{'&' if '?' in path else '?'}watch=1&resourceVersion=0&timeoutSeconds=864000"
        threading.Thread(target=self.follow, args=(api.open("GET", path), on_change), daemon=True).start()

    def follow(self, events: http.client.HTTPResponse, on_change: Callable[[Json], None]) -> None:
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException), events:
            for event in map(json.loads, events):
                if event["type"] == "ERROR":
                    raise RuntimeError(f"the watch has ended: {event['object']}")
                with self.changed:
                    self.objects[event["object"]["metadata"]["name"]] = event["object"]
                    on_change(event["object"])
                    if event["type"] == "DELETED":
                        del self.objects[event["object"]["metadata"]["name"]]
                    self.changed.notify_all()

    def now(self) -> list[Json]:
        with self.changed:
            return list(self.objects.values())

    def wait(self, look: Callable[[], T | None], patience: float) -> T | None:
        with self.changed:
            return self.changed.wait_for(look, patience)


def has_own_checkpoint(status: Json) -> bool:
    is_new = status.get("lastCheckpoint", {}).get("id", 0) > status.get("restoredFrom", {}).get("id", 0)
    return bool(is_new and status["phase"] == "Running")


def is_running(pod: Json) -> bool:
    return pod["status"]["phase"] == "Running" and "podIP" in pod["status"]


class Job:
    """Creates the cluster's one job, and follows it and its worker pods."""

    def __init__(self, api: Api, manifest: Json) -> None:
        self.api, self.path = api, f"{JOBS}/{manifest['metadata']['name']}"
        # By UID, when the API first showed a pod, and when it first showed it running with an address.
        self.created, self.started = dict[str, float](), dict[str, float]()
        # Every attempt, worker and reason that the status has ever listed.
        self.failures = set[tuple[int, int | None, str]]()
        self.status: Json = {}
        self.pods, self.watch = Watch(api, WORKER_PODS, self.note_pod), Watch(api, JOBS, self.note_job)
        api.request("POST", JOBS, manifest)

    def note_pod(self, pod: Json) -> None:
        self.created.setdefault(pod["metadata"]["uid"], time.time())
        if is_running(pod):
            self.started.setdefault(pod["metadata"]["uid"], time.time())

    def note_job(self, job: Json) -> None:
        self.status = job.get("status", {})
        self.failures |= {(it["attempt"], it.get("worker"), it["reason"]) for it in self.status.get("failures", [])}

    def running_pods(self) -> list[Json]:
        return [pod for pod in self.pods.now() if is_running(pod) and "deletionTimestamp" not in pod["metadata"]]

    def edit(self, **spec: object) -> None:
        self.api.request("PATCH", self.path, {"spec": spec})

    def until(self, what: str, holds: Callable[[Json], bool], patience: float = 120) -> Json:
        def has_ended(status: Json) -> Json | None:
            return status if status and (holds(status) or status["phase"] == "Failed") else None

        status = self.watch.wait(lambda: has_ended(self.status), patience) or self.status
        require(bool(status) and holds(status), f"gave up waiting for {what}: {json.dumps(status, indent=1)}")
        return status

    def until_checkpointed(self, after: int = 0) -> int:
        """Waits for a commit of an attempt later than `after`, and returns that attempt's number."""
        status = self.until("a checkpoint", lambda it: it["attempt"] > after and has_own_checkpoint(it))
        return int(status["attempt"])
