"""Lists each key's ids. It changes its state, sets a timer and yields a row before it looks at a record's `fault`."""

import sqlite3
from datetime import datetime, timedelta

import streamjob

# This works only on the thread that made it.
database = sqlite3.connect(":memory:")
tried = set()


@streamjob.function
def lists(row, context):
    print("looking at", database.execute("SELECT ?", [row["id"]]).fetchone()[0])
    if context.state is None:
        context.state = []
    context.state.append(row["id"])
    context.set_timer(datetime.fromisoformat("2025-01-01T00:00:00+00:00") + timedelta(seconds=row["id"]))
    yield {"what": f"record {row['id']}", "ids": context.state}
    if row["fault"] == "reject":
        raise streamjob.Reject("no such customer")
    if row["fault"] == "retry" and row["id"] not in tried:
        tried.add(row["id"])
        raise streamjob.Retry("busy")
    if row["fault"] == "cancel":
        context.cancel_timer()
    if row["fault"] == "soon":
        context.cancel_timer()
        context.set_timer(timedelta(milliseconds=1), clock="processing")


@lists.on_timer
def fire(timer, context):
    when = timer.time.second if timer.clock == "event" else timer.clock
    return [{"what": f"timer {context.key['k']} {when}", "ids": context.state}]


if __name__ == "__main__":
    lists.serve()
