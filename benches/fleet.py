"""A thousand jobs under the installed operator and the real API server. `standin.py` plays their pods."""

import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import cluster
import processes
from common import ROOT, cpu_seconds, manifest, mebibytes, require, until
from figures import Figures

STEADY_SECONDS = 30
JOBS_IN_A_NAMESPACE = 10
# Besides its Lease and events, the operator may touch nothing else. The cluster's own parts leave these alone.
RESOURCES = {"streamjobs", "savepoints", "pods", "secrets", "services"}


def requests() -> Counter[str]:
    counts = Counter[str]()
    for line in cluster.inside("kubectl", "get", "--raw=/metrics").splitlines():
        labels = dict(re.findall(r'(\w+)="([^"]*)"', line)) if line.startswith("apiserver_request_total{") else {}
        if (labels.get("resource") in RESOURCES or labels.get("group") == "events.k8s.io") and labels[
            "verb"
        ] != "WATCH":
            counts[f"{labels['verb']} {labels['resource']}/{labels['subresource']}"] += int(line.split()[-1])
    return counts


def grow(numbers: range) -> None:
    source = {"schema": "k BIGINT", "file": {"path": "s3://in/events.jsonl"}}
    sql, template = "SELECT k, count(*) AS n FROM events GROUP BY k", {"spec": {"schedulerName": "stand-in"}}
    teams = [f"team-{number}" for number in numbers[::JOBS_IN_A_NAMESPACE]]
    cluster.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}} for team in teams])
    jobs = [manifest(f"job-{number}", source, sql, {"stdout": {}}, podTemplate=template) for number in numbers]
    for index, job in enumerate(jobs):
        job["metadata"]["namespace"] = teams[index // JOBS_IN_A_NAMESPACE]
    cluster.apply(jobs)
    table = ["kubectl", "get", "streamjobs", "--all-namespaces", "--no-headers"]
    until("every job to run", lambda: cluster.inside(*table).count(" Running ") == numbers.stop, 5)
    time.sleep(12)


def many_jobs(figures: Figures, folder: Path) -> None:
    with cluster.running(folder):
        command = [cluster.CLUSTER, "exec", sys.executable, str(ROOT / "benches/standin.py")]
        stand_in = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def crash(number: int) -> float:
            assert stand_in.stdin and stand_in.stdout
            time.sleep(1)
            print(f"job-{number}", file=stand_in.stdin, flush=True)
            return 1000 * float(stand_in.stdout.readline())

        try:
            grow(range(10))
            among_ten = [crash(n) for n in range(10)]
            grow(range(10, 1000))
            operators = [pid for pod in cluster.get("pods", "--namespace=operator") for pid in processes.of(pod)]
            leader = max(operators, key=mebibytes)
            before, busy, since = requests(), cpu_seconds(leader), time.monotonic()
            time.sleep(STEADY_SECONDS)
            sent, seconds = requests() - before, time.monotonic() - since
            figures.tell(
                "With 1,000 steady jobs, the operator", [100 * (cpu_seconds(leader) - busy) / seconds], "% of a core"
            )
            figures.tell(
                "  status updates for each job", [sent.pop("PUT streamjobs/status") * 60 / seconds / 1000], "a minute"
            )
            figures.tell(f"  other requests {dict(sent)}", [sent.total()], "in all", 1)
            among_all = [crash(n) for n in range(10, 20)]
            figures.compare("A restart among 1,000 jobs", among_all, "one among 10", among_ten, "ms", 1)
            figures.tell("The operator's peak memory", [mebibytes(leader, "VmHWM")], "MiB", 100)
            figures.tell("  of which pages of the executable", [mebibytes(leader, "RssFile")], "MiB")
            restarts = sum(job["status"]["restarts"] for job in cluster.get("streamjobs", "--all-namespaces"))
            require(restarts == 20, f"20 crashes caused {restarts} restarts")
        finally:
            stand_in.kill()
            stand_in.wait()
