"""The HTTP server that the worker calls."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any, NoReturn

PORT = "STREAMJOB_FUNCTION_PORT"

Reply = tuple[int, bytes]


class _Server(ThreadingTCPServer):
    """Unlike `HTTPServer`, it does not wait for a DNS lookup as it starts."""

    allow_reuse_address = True
    daemon_threads = True

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A worker that has ended, or a preview that has its rows, leaves in the middle of a call.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


def serve(answer: Callable[[bytes], bytes]) -> NoReturn:
    """Connections have threads, so that an idle one blocks no other.

    `answer` runs on the caller's thread, because what a file opens as it loads, such as SQLite, may be bound to that.
    """
    port = os.environ.get(PORT, "")
    if not port.isdecimal():
        sys.exit(f"{PORT} is not set to a port. Make this the `command` of a function step, and use `streamjob run`.")
    calls: SimpleQueue[tuple[bytes, SimpleQueue[Reply]]] = SimpleQueue()

    class Connection(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            replies: SimpleQueue[Reply] = SimpleQueue()
            calls.put((self.rfile.read(int(self.headers["Content-Length"])), replies))
            status, body = replies.get()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    flush_lines()
    # The first process of a container ignores a signal that it has no handler for.
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    Thread(target=_Server(("127.0.0.1", int(port)), Connection).serve_forever, daemon=True).start()
    while True:
        try:
            # A signal that comes just before the wait, or to another thread, is handled only once the wait ends.
            call, replies = calls.get(timeout=0.2)
        except Empty:
            continue
        try:
            replies.put((200, answer(call)))
        except Exception as error:  # noqa: BLE001
            print_traceback(error)
            replies.put((500, f"{type(error).__name__}: {error}".encode(errors="backslashreplace")))


def flush_lines() -> None:
    """Gets each `print` into the log, also if the process is killed soon after."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)


def print_traceback(error: BaseException) -> None:
    """Leaves out this package's frames, since a failure keeps only the end of the log."""
    report = traceback.TracebackException.from_exception(error)
    own = (os.path.dirname(__file__) + os.sep, "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(own)]
    print("".join(report.format()), end="", file=sys.stderr, flush=True)
