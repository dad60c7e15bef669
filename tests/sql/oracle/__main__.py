"""Serves the SQL cases of crates/engine/src/tests/cases. Each line in is a call, and each line out its result."""

import json
import sys
import traceback

import batch
import duckdb
import generator

FUNCTIONS = {
    "answer": batch.answer,
    "constructs": generator.constructs,
    "query": generator.query,
    "smaller": generator.smaller,
}

for line in sys.stdin:
    function, arguments = json.loads(line)
    try:
        reply = {"Ok": FUNCTIONS[function](**arguments)}
    except duckdb.Error as error:
        reply = {"Err": f"DuckDB: {error}"}
    except Exception:  # noqa: BLE001 - The test reports it, and goes on with other cases.
        reply = {"Err": traceback.format_exc()}
    print(json.dumps(reply), flush=True)
