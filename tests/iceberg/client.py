"""Runs the tests' statements with PyIceberg: one JSON request a line, and one reply.

The statements see `catalog`, `name`, `table` if it exists, `pa` and the functions here, and may set `result`.
"""

import datetime
import decimal
import json
import math
import sys
import traceback
import uuid

import aws
import files
import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError


def plain(value):
    """The value as Reader.java writes it."""
    match value:
        case dict():
            return {str(plain(key)): plain(entry) for key, entry in value.items()}
        case list():
            return [plain(element) for element in value]
        case bytes():
            return value.hex()
        case datetime.datetime() | datetime.time():
            return value.isoformat(timespec="microseconds")
        case decimal.Decimal():
            return f"{value:f}"
        case datetime.date() | uuid.UUID():
            return str(value)
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value


def rows(table):
    return plain(table.scan().to_arrow().to_pylist(maps_as_pydicts="strict"))


def append(table, new_rows):
    table.append(pa.Table.from_pylist(new_rows, table.schema().as_arrow()))


def expire_all_but_the_last(table):
    old = {snapshot.snapshot_id for snapshot in table.snapshots()} - {table.metadata.current_snapshot_id}
    table.maintenance.expire_snapshots().by_ids(list(old)).commit()


def answer(request):
    catalog, name = RestCatalog("tests", **request["properties"]), request["table"]
    try:
        table = catalog.load_table(name)
    except NoSuchTableError:
        table = None
    scope = globals() | {"catalog": catalog, "name": name, "table": table, "aws": aws, "files": files}
    exec(request["statements"], scope)  # noqa: S102
    return scope.get("result")


for line in sys.stdin:
    try:
        reply = json.dumps({"result": answer(json.loads(line))})
    except Exception:  # noqa: BLE001
        reply = json.dumps({"error": traceback.format_exc()})
    print(reply, flush=True)
