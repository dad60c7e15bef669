"""Counts a key's records, and reports the count when a timer fires.

Records have a `k`, and on the event-time clock a `seen`. Each row has `k`, `n` and the timer's time, `seen`.

CLOCK   eventTime or processingTime
GAP     each record moves its key's timer to this many seconds later; firing forgets the key
REPEAT  in place of that, the first record sets the timer, and each firing sets the next
"""

import json
import os
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

CLOCK = os.environ["CLOCK"]
GAP = timedelta(seconds=float(os.environ["GAP"]))
REPEAT = "REPEAT" in os.environ


def later(time: str | None) -> dict[str, str]:
    start = datetime.fromisoformat(time) if time else datetime.now(UTC)
    return {CLOCK: (start + GAP).isoformat()}


def answer(group: dict[str, Any]) -> dict[str, Any]:
    count, records = group["state"] or 0, group["records"]
    if "timer" in group:
        fired = group["timer"][CLOCK]
        results = [{"rows": [{**group["key"], "n": count, "seen": fired}]}]
        return {"results": results, "timers": later(fired)} if REPEAT else {"results": results, "state": None}
    reply = {"state": count + len(records), "results": [{"rows": []} for _ in records]}
    if REPEAT and count:
        return reply
    return {**reply, "timers": later(records[0 if REPEAT else -1].get("seen"))}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"groups": [answer(group) for group in call["groups"]]}).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(os.environ["STREAMJOB_FUNCTION_PORT"])), Handler).serve_forever()
