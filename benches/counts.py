"""The input of a keyed count with large state, and a check of its output as it comes.

A key's first record has a value, from which the query can tell the key. Its updates have none. So each row of output
shows by its `tag` that the state still holds the right value, and by `n` how many of the key's records are counted.
"""

import base64
import io
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found]
import pyarrow  # type: ignore[import-not-found]
import pyarrow.json  # type: ignore[import-not-found]
from common import require

# Keys start here, so that all have nine digits.
FIRST_KEY = 10**8
TEXT_BYTES = 1000
FILE_ROWS = 50_000
STALL_SECONDS = 300
OUTPUT = pyarrow.schema([(name, pyarrow.int64()) for name in ["k", "n", "tag"]])
WHOLE_ROW = re.compile(rb'\{"k":\d+,"n":\d+,"tag":\w+\}\n')

Array = Any


@dataclass(frozen=True)
class Shape:
    schema: str
    sql: str


NUMBERS = Shape("k BIGINT, v BIGINT", "SELECT k, count(*) AS n, sum(v) AS tag FROM events GROUP BY k")
# About 1 KiB for each key: random text, and then the key's digits.
TEXTS = Shape(
    "k BIGINT, v VARCHAR",
    f"SELECT k, count(*) AS n, CAST(substr(max(v), {TEXT_BYTES + 1}) AS BIGINT) AS tag FROM events GROUP BY k",
)


def digits(keys: Array) -> Array:
    return ((FIRST_KEY + keys[:, None]) // 10 ** numpy.arange(8, -1, -1) % 10 + ord("0")).astype(numpy.uint8)


def write_lines(file: Path, keys: Array, *value: bytes | Array) -> None:
    """Each piece of the value is the same bytes for all keys, or has a row of bytes for each."""
    pieces = [b'{"k":', digits(keys), *value, b"}\n"]
    columns = [numpy.tile(bytearray(piece), (len(keys), 1)) if isinstance(piece, bytes) else piece for piece in pieces]
    numpy.hstack(columns).tofile(file)


def first_records(folder: Path, shape: Shape, keys: int) -> Path:
    """A folder with one record for each key, in random order. It is made once, for all the jobs that read it."""
    files = folder / f"{'texts' if shape is TEXTS else 'numbers'}-{keys}"
    if not files.exists():
        files.mkdir()
        random = numpy.random.default_rng(0)
        parts = max(2, keys // (FILE_ROWS if shape is TEXTS else 20 * FILE_ROWS))
        for index, part in enumerate(numpy.array_split(random.permutation(keys), parts)):
            value = [b',"v":', digits(part)]
            if shape is TEXTS:
                text = numpy.frombuffer(base64.b64encode(random.bytes(len(part) * TEXT_BYTES * 3 // 4)), numpy.uint8)
                value = [b',"v":"', text.reshape(len(part), -1), digits(part), b'"']
            write_lines(files / f"first-{index:04}.json", part, *value)
        os.sync()
    return files


class Counts:
    """A job reads the folder `input`, and appends its rows to the file `output` at least once."""

    def __init__(self, folder: Path, shape: Shape, keys: int) -> None:
        self.folder, self.shape, self.keys = folder, shape, keys
        self.input, self.output = folder / "in", folder / "out"
        self.input.mkdir(parents=True)
        self.output.touch()
        self.random, self.files, self.drafts = numpy.random.default_rng(1), 0, list[Path]()
        # For each key, its records and the highest count in the output. `fed` and `counted` are their sums.
        self.right, self.found = numpy.zeros(keys, numpy.int64), numpy.zeros(keys, numpy.int64)
        self.fed = self.counted = self.bytes_read = 0

    def load(self, records: Path) -> None:
        for file in records.iterdir():
            (self.input / file.name).hardlink_to(file)
        self.right += 1
        self.fed += self.keys

    def draft(self, updates: int, files: int = 8, repeats: bool = True) -> None:
        """Writes updates of random keys, which the job does not see before `release`."""
        keys = self.random.choice(self.keys, updates, replace=repeats)
        for part in numpy.array_split(keys, files):
            self.files += 1
            self.drafts.append(self.folder / f"updates-{self.files:06}.json")
            write_lines(self.drafts[-1], part)
        numpy.add.at(self.right, keys, 1)
        self.fed += updates

    def release(self) -> None:
        for file in self.drafts:
            file.rename(self.input / file.name)
        self.drafts.clear()

    def remove_input(self) -> None:
        """Once a checkpoint holds it all. A restore would look at old files, and so take longer for large state."""
        for file in list(self.input.iterdir()):
            file.unlink()

    def has_new_output(self) -> bool:
        return self.output.stat().st_size > self.bytes_read

    def check_new_output(self) -> None:
        with self.output.open("rb") as file:
            file.seek(self.bytes_read)
            lines = file.read(2**26)
        if not (lines := lines[: lines.rfind(b"\n") + 1]):
            return
        self.bytes_read += len(lines)
        try:
            keys, counts, tags = parse(lines)
        except pyarrow.ArrowInvalid:
            # A kill has cut a row short. The next attempt repeats it.
            keys, counts, tags = parse(b"".join(WHOLE_ROW.findall(lines)) + b"\n")
        indexes = keys - FIRST_KEY
        # An update can overtake its key's first record, so only a row that counts them all must have the tag.
        wrong, too_high = (counts == self.right[indexes]) & (tags != keys), counts > self.right[indexes]
        require(not wrong.any(), f"the values of the keys {keys[wrong][:5]} are lost or wrong")
        require(not too_high.any(), f"the counts of the keys {keys[too_high][:5]} are too high")
        numpy.maximum.at(self.found, indexes, counts)
        self.counted = int(self.found.sum())

    def until_counted(self, supervise: Callable[[], None], records: int | None = None) -> None:
        """By default waits for all records, after which every key's count is right."""
        progressed = time.monotonic()
        while self.counted < (records or self.fed):
            time.sleep(0.1)
            supervise()
            before = self.counted
            self.check_new_output()
            if self.counted > before:
                progressed = time.monotonic()
            require(time.monotonic() < progressed + STALL_SECONDS, f"{self.fed - self.counted} records stay uncounted")


def parse(lines: bytes) -> list[Array]:
    options = pyarrow.json.ReadOptions(use_threads=False), pyarrow.json.ParseOptions(explicit_schema=OUTPUT)
    return [column.to_numpy() for column in pyarrow.json.read_json(io.BytesIO(lines), *options).columns]
