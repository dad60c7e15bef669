"""Counts the records of each key, and fails as its environment says.

Records have an `id` and a `k`. Each comes out with `n`, its number within its key,
and `seen`, the number of records that this process has seen.

CRASH_AFTER  exits after this many records, in attempts 1 and 2
POISON       exits on the record with this id
RAISE        raises an exception on the record with this id, and lives on
HANG         never answers for the record with this id
FLAKY        gives a transient error for the record with this id, three times
REJECT       blames the record with this id
FORGET       drops the key's state at the record with this id
REPLY        answers every call with this text, or with 65 MiB if it is `huge`
SEEN         a file that gets the id of each record that is processed
"""

import json
import os
import signal
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

seen = 0
flaked = 0


def applies(fault: str, value: int) -> bool:
    return os.environ.get(fault) == str(value)


def process(record: dict[str, Any], count: int) -> dict[str, Any]:
    global seen, flaked
    early = int(os.environ["STREAMJOB_ATTEMPT"]) <= 2
    if applies("POISON", record["id"]) or (early and applies("CRASH_AFTER", seen)):
        os._exit(3)
    if applies("RAISE", record["id"]):
        raise LookupError("no rate for this currency")
    if applies("HANG", record["id"]):
        signal.pause()
    seen += 1
    if "SEEN" in os.environ:
        with open(os.environ["SEEN"], "a") as log:
            print(record["id"], file=log)
    if applies("FLAKY", record["id"]) and flaked < 3:
        flaked += 1
        return {"error": "the service is busy", "retry": True}
    if applies("REJECT", record["id"]):
        return {"error": "no such customer"}
    return {"rows": [{**record, "n": count + 1, "seen": seen}]}


def answer(group: dict[str, Any]) -> dict[str, Any]:
    count = group["state"] or 0
    results = []
    for record in group["records"]:
        results.append(process(record, count))
        if "error" in results[-1]:
            break
        count = 0 if applies("FORGET", record["id"]) else count + 1
    return {"state": (count or None) if group["key"] else None, "results": results}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps({"groups": [answer(group) for group in call["groups"]]})
        reply = os.environ.get("REPLY", reply)
        body = b" " * (65 << 20) if reply == "huge" else reply.encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


port = int(os.environ["STREAMJOB_FUNCTION_PORT"])
HTTPServer(("127.0.0.1", port), Handler).serve_forever()
