"""A proxy in front of an S3 server on loopback, which counts requests and can delay each of them.

It reads only the heads of requests. Bodies and replies go from socket to socket inside the kernel.
"""

import contextlib
import fcntl
import multiprocessing
import os
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator

# As S3 bills them: a HEAD is a GET, and each request of a multipart upload is a PUT.
KINDS = ["GET", "PUT", "LIST", "DELETE"]
PIPE_BYTES = 2**20


class Proxy:
    """Runs in a process of its own, so that no request waits for the benchmark's interpreter."""

    def __init__(self, server_port: int) -> None:
        processes = multiprocessing.get_context("fork")
        self.server_port = server_port
        self.delay_seconds, self.uploaded_bytes = processes.Value("d"), processes.Value("q")
        self.counts = processes.Array("q", len(KINDS))
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            self.endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self.process = processes.Process(target=self.serve, args=[listener], daemon=True)
            self.process.start()

    def close(self) -> None:
        self.process.kill()
        self.process.join()

    @contextlib.contextmanager
    def delaying(self, milliseconds: int) -> Iterator[None]:
        self.delay_seconds.value = milliseconds / 1000
        yield
        self.delay_seconds.value = 0

    def requests(self) -> Counter[str]:
        return Counter(dict(zip(KINDS, self.counts[:])))

    def uploaded(self) -> int:
        return int(self.uploaded_bytes.value)

    def serve(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self.connect, args=[listener.accept()[0]], daemon=True).start()

    def connect(self, client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=forward_replies, args=[server, client], daemon=True)
            replies.start()
            self.forward_requests(client, server)
            replies.join()

    def forward_requests(self, client: socket.socket, server: socket.socket) -> None:
        with pipe_to(server) as pipe:
            while head := read_head(client):
                # S3 wants every body's length in advance.
                declared = re.search(rb"\ncontent-length: *(\d+)", head, re.IGNORECASE)
                length = int(declared[1]) if declared else 0
                with self.counts.get_lock():
                    self.counts[KINDS.index(kind(head))] += 1
                    self.uploaded_bytes.value += length
                time.sleep(self.delay_seconds.value)
                server.sendall(head)
                while length and (moved := move(client, pipe, server, length)):
                    length -= moved


def forward_replies(server: socket.socket, client: socket.socket) -> None:
    with pipe_to(client) as pipe:
        while move(server, pipe, client, PIPE_BYTES):
            pass


@contextlib.contextmanager
def pipe_to(target: socket.socket) -> Iterator[tuple[int, int]]:
    """Hangs up on the target at the end. A broken connection is no error, since clients get killed."""
    pipe = os.pipe()
    with contextlib.suppress(PermissionError):
        fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with contextlib.suppress(ConnectionError):
        yield pipe
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
    for end in pipe:
        os.close(end)


def move(source: socket.socket, pipe: tuple[int, int], target: socket.socket, most: int) -> int:
    moved = left = os.splice(source.fileno(), pipe[1], min(most, PIPE_BYTES))
    while left:
        left -= os.splice(pipe[0], target.fileno(), left)
    return moved


def read_head(client: socket.socket) -> bytes:
    """Leaves the body in the socket. Is empty once the client has hung up."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (waiting := client.recv(4096, socket.MSG_PEEK)):
            return b""
        lines, end, _ = (head + waiting).partition(b"\r\n\r\n")
        head += client.recv(len(lines + end) - len(head))
    return head


def kind(head: bytes) -> str:
    method, target, _ = head.split(b" ", 2)
    if method == b"DELETE" or re.search(rb"[?&]delete\b", target):
        return "DELETE"
    if method == b"GET" and re.search(rb"[?&](list-type|prefix|uploads)\b", target):
        return "LIST"
    return "GET" if method in (b"GET", b"HEAD") else "PUT"
