"""Numbers the records of each key. It sleeps for each, so a worker's speed does not depend on the machine's load."""

import json
import os
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

RECORDS_PER_SECOND = 500


def answer(group: dict[str, Any]) -> dict[str, Any]:
    before, records = group["state"] or 0, group["records"]
    rows = [{**record, "n": before + n} for n, record in enumerate(records, 1)]
    return {"state": before + len(rows), "results": [{"rows": [row]} for row in rows]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        groups = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["groups"]
        time.sleep(sum(len(group["records"]) for group in groups) / RECORDS_PER_SECOND)
        body = json.dumps({"groups": [answer(group) for group in groups]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


HTTPServer(("127.0.0.1", int(os.environ["STREAMJOB_FUNCTION_PORT"])), Handler).serve_forever()
