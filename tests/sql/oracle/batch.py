"""DuckDB's answer to a query, once all input has arrived."""

import json
from datetime import datetime
from decimal import Decimal

import duckdb

connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "1GB"})
# These two are as in PostgreSQL.
connection.execute("SET integer_division = true; SET default_null_order = 'NULLS_LAST_ON_ASC_FIRST_ON_DESC'")
# On so few rows it takes more time than it saves.
connection.execute("PRAGMA disable_optimizer")

# The window table functions, over a table whose event time is `ts`. Lengths are in seconds.
connection.execute("""
    CREATE MACRO bucket(ts, size, shift := 0) AS time_bucket(to_seconds(size), ts, make_timestamp(shift * 1000000));
    CREATE MACRO hops(name, slide, size, shift := 0) AS TABLE
        SELECT t.*, bucket(ts, slide, shift := shift) - to_seconds(back) AS window_start,
               window_start + to_seconds(size) AS window_end
        FROM query_table(name) t, range(0, size, slide) r(back) WHERE ts < window_end;
    CREATE MACRO tumbles(name, size, shift := 0) AS TABLE FROM hops(name, size, size, shift := shift);
    CREATE MACRO cumulates(name, step, size, shift := 0) AS TABLE
        SELECT t.*, bucket(ts, size, shift := shift) AS window_start, window_start + to_seconds(length) AS window_end
        FROM query_table(name) t, generate_series(step, size, step) r(length) WHERE ts < window_end;
    CREATE MACRO sessions(name, part, gap) AS TABLE
        SELECT * EXCLUDE (begins, number), min(ts) OVER own AS window_start,
               max(ts) OVER own + to_seconds(gap) AS window_end
        FROM (SELECT *, count(*) FILTER (begins) OVER (PARTITION BY part ORDER BY ts) AS number
              FROM (SELECT *, ts > lag(ts) OVER (PARTITION BY part ORDER BY ts) + to_seconds(gap) AS begins
                    FROM query_table(name)))
        WINDOW own AS (PARTITION BY part, number);
""")


def answer(sql, tables, rows):
    """A table of changes holds each key's last row, and NAME_changes holds all its changes."""
    connection.begin()
    try:
        for name, table in tables.items():
            schema, key = table["schema"], table.get("primaryKey")
            if f"{name}_changes" in sql:
                create(f"{name}_changes", f"{schema}, deleted BOOLEAN", rows[name])
            last = {tuple(row[column] for column in key): row for row in rows[name]}.values() if key else rows[name]
            create(name, schema, [row for row in last if not row.get("deleted")])
        return [[value(item) for item in row] for row in connection.execute(sql).fetchall()]
    finally:
        connection.rollback()


def create(name, schema, rows):
    row_type = json.dumps([f"STRUCT({schema.replace('ROW(', 'STRUCT(')})"])
    connection.execute(
        f"CREATE TABLE {name} AS SELECT unnest(from_json(?, '{row_type}'), max_depth := 2)", [json.dumps(rows)]
    )


def value(item):
    """A number that need not be whole stays one, since it is rounded before it is compared."""
    return float(item) if isinstance(item, float | Decimal) else text(item)


def text(item):
    """Writes a value as Arrow does."""
    match item:
        case None:
            return "NULL"
        case bool():
            return str(item).lower()
        case str():
            return json.dumps(item, ensure_ascii=False)
        case datetime():
            digits = "microseconds" if item.microsecond % 1000 else "milliseconds" if item.microsecond else "seconds"
            return item.isoformat(timespec=digits) + "Z"
        case list():
            return "[" + ", ".join(map(text, item)) + "]"
        case dict():
            return "{" + ", ".join(f"{name}: {text(field)}" for name, field in item.items()) + "}"
    return str(item)
