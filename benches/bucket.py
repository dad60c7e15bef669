"""A bucket in a MinIO of the benchmark's own, which jobs reach through the proxy."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import free_port, require, until
from proxy import Proxy

NAME, KEY = "checkpoints", "minioadmin"
# The milliseconds added to each request, and what the figures call that.
DELAYS = {0: "on MinIO", 20: "with 20 ms a request"}


@dataclass
class Bucket:
    files: Path
    proxy: Proxy

    def environment(self) -> dict[str, str]:
        """For a client. It replaces the user's own AWS settings, so that nothing is tried but this MinIO."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": KEY}
        return inherited | keys | {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}

    def stored_bytes(self) -> int:
        total = 0
        for parent, _, names in os.walk(self.files):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    total += Path(parent, name).stat().st_size
        return total

    def until_quiet(self, seconds: float) -> None:
        """Waits for compaction to end, which is when less than 1 MiB is uploaded in so many seconds."""

        def is_quiet() -> bool:
            before = self.proxy.uploaded()
            time.sleep(seconds)
            return self.proxy.uploaded() - before < 2**20

        until("uploads to end", is_quiet)


@contextlib.contextmanager
def running(folder: Path) -> Iterator[Bucket]:
    """Makes the folder, and removes it with all that was put there meanwhile."""
    (folder / "minio" / NAME).mkdir(parents=True)
    port, log = free_port(), folder / "minio.log"
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": KEY, "UPDATE": "off", "BROWSER": "off", "CI_CD": "on"}
    # Deleted objects take up the disk until this cleanup.
    settings["API_DELETE_CLEANUP_INTERVAL"] = "10s"
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)} | {f"MINIO_{k}": v for k, v in settings.items()}
    with log.open("w") as file:
        command = ["minio", "server", f"--address=127.0.0.1:{port}", str(folder / "minio")]
        server = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
    try:
        until("MinIO", lambda: "Version:" in log.read_text() or server.poll() is not None)
        require(server.poll() is None, log.read_text())
        with contextlib.closing(Proxy(port)) as proxy:
            yield Bucket(folder / "minio" / NAME, proxy)
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(folder)
