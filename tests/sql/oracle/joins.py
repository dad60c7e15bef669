"""Joins: plain ones, and those in time."""

from dataclasses import replace

from draw import construct, operator, options
from expressions import condition, equalities, inequality, items, value, where
from relation import (
    INT,
    Need,
    Relation,
    Role,
    either,
    find,
    listed,
    scalars,
    select,
    without_times,
)
from rows import read
from windows import window_of

KINDS = ["INNER", "LEFT", "RIGHT", "FULL"]
JOINS = options(*(f"{kind} JOIN" for kind in [*KINDS, "CROSS", "LEFT SEMI", "LEFT ANTI"]))
INTERVAL_JOINS = options(*(f"interval join: {kind}" for kind in KINDS))
WINDOW_JOINS = options(*(f"window join: {kind}" for kind in KINDS))
TEMPORAL_JOINS = options("temporal join: INNER", "temporal join: LEFT")
VERSIONS = options("versions: a table of changes", "versions: a stream", "versions: a deduplication")
FURTHER, NO_KEY = construct("join: further condition"), construct("join: no key")


def further(draw, left, right):
    if not draw.part("further").maybe(FURTHER, 3):
        return []
    return [
        condition(draw, draw.pick([left, right, left + right])) if draw.one_in(2) else inequality(draw, left, right)
    ]


def conditions(draw, left, right, needed=()):
    keys = [] if draw.part("keys").maybe(NO_KEY, 3 if needed else 10) else equalities(draw, left, right)
    return " AND ".join([*keys, *needed, *further(draw, left, right)]) or inequality(draw, left, right)


def joined(draw, sql, left, right, rows, **properties):
    needed = draw.part("right items").some(right, 1, 2) if right else []
    return select(items(draw, left + right, needed), f"FROM {sql}{where(draw, left + right)}", rows, **properties)


@operator("join", 16)
def join(draw):
    inputs = draw.two_inputs()
    (left_sql, left), (right_sql, right) = map(draw.source, inputs)
    left, right, rows = without_times(left), without_times(right), inputs[0].rows * inputs[1].rows
    kind = draw.part("kind").pick(JOINS[:4] * 2 + JOINS[4:])
    appends = kind in ("INNER JOIN", "CROSS JOIN") and all(source.appends for source in inputs)
    if kind == "CROSS JOIN":
        return joined(draw, f"{left_sql} {kind} {right_sql}", left, right, rows, appends=appends)
    on = conditions(draw, left, right)
    if kind in JOINS[5:]:
        draw.cost(rows / 3)
        sql = f"{left_sql} {either(kind, kind.removeprefix('LEFT '))} {right_sql} ON {on}"
        return joined(draw, sql, left, [], inputs[0].rows)
    return joined(draw, f"{left_sql} {kind} {right_sql} ON {on}", left, right, rows / 3 + 1, appends=appends)


def shifted(time, seconds):
    return f"{time.sql} {'-' if seconds < 0 else '+'} INTERVAL '{abs(seconds)}' SECOND" if seconds else time.sql


@operator("interval join", 6, Need.TIMED)
def interval_join(draw):
    inputs = draw.two_inputs(Need.TIMED)
    (left_sql, left), (right_sql, right) = map(draw.source, inputs)
    kind = draw.part("kind").pick(INTERVAL_JOINS if draw.need == Need.ANY else INTERVAL_JOINS[:2]).split()[-1]
    one, other = (find(side, Role.EVENT_TIME) for side in draw.part("bounds").some([left, right], 2, 2))
    low = draw.pick([0, -2, -5, -12, 1])
    high = low + draw.pick([4, 1, 10, 20])
    if draw.one_in(2):
        above, below = draw.pick([">=", ">"]), draw.pick([">=", ">"])
        bounds = f"{one.sql} {above} {shifted(other, low)} AND {other.sql} {below} {shifted(one, -high)}"
    else:
        bounds = f"{one.sql} BETWEEN {shifted(other, low)} AND {shifted(other, high)}"
    sql = f"{left_sql} {kind} JOIN {right_sql} ON {conditions(draw, left, right, [bounds])}"
    left = without_times(left, [Role.EVENT_TIME] if kind in KINDS[:2] else [])
    return joined(draw, sql, left, without_times(right), inputs[0].rows * inputs[1].rows / 3 + 1, appends=True)


@operator("window join", 5, Need.WINDOWED)
def window_join(draw):
    inputs = draw.two_inputs(Need.WINDOWED, window_of(draw))
    (left_sql, left), (right_sql, right) = map(draw.source, inputs)
    kind = draw.part("kind").pick(WINDOW_JOINS if draw.need == Need.ANY else WINDOW_JOINS[:2]).split()[-1]
    edges = [[Role.START, Role.END], [Role.END], [Role.START]]
    edges = draw.pick(edges[:2] if inputs[0].sessions else edges)
    same = [f"{find(left, edge).sql} = {find(right, edge).sql}" for edge in edges]
    sql = f"{left_sql} {kind} JOIN {right_sql} ON {conditions(draw, left, right, same)}"
    left = without_times(left, edges if kind in KINDS[:2] else [])
    rows = inputs[0].rows * inputs[1].rows / 6 + 1
    return joined(draw, sql, left, without_times(right), rows, appends=True, sessions=inputs[0].sessions)


def versioned(draw):
    """A table with versions, the name of all its versions, and the name of its key."""
    kind = draw.part("versions").pick(VERSIONS)
    if kind == VERSIONS[0]:
        return read(draw, "v"), "v_changes", "id", "ts"
    stream = draw.named(draw.input(Need.DISTINCT_TIMES))
    key = find(stream.columns, Role.KEY) or next(column for column in stream.columns if column.type == INT)
    time, columns, table = find(stream.columns, Role.EVENT_TIME), listed(stream.columns), stream
    if kind == VERSIONS[2]:
        # A deduplication drops a version that arrives after a newer one, so an OVER first puts them in order.
        window = f"PARTITION BY {key.sql} ORDER BY {time.sql}"
        ordered = f"SELECT *, count(*) OVER ({window}) AS place FROM {stream.sql}"
        numbered = f"SELECT *, row_number() OVER ({window} DESC) AS rn FROM ({ordered}) WHERE place > 0"
        table = draw.named(Relation(f"SELECT {columns} FROM ({numbered}) WHERE rn = 1", stream.columns, stream.rows))
    return table, stream.sql, key.sql, time.sql


@operator("temporal join", 5, Need.TIMED, Need.DISTINCT_TIMES)
def temporal_join(draw):
    source = draw.input(Need.TIMED if draw.need == Need.ANY else draw.need)
    left_sql, left = draw.source(source)
    table, versions, key, since = versioned(draw)
    kind, time = draw.part("kind").pick(TEMPORAL_JOINS).split()[-1], find(left, Role.EVENT_TIME).sql
    batch = (
        f"(SELECT *, lead({since}, 1, 'infinity') OVER (PARTITION BY {key} ORDER BY {since}) AS until FROM {versions})"
    )
    right_sql, right = draw.aliased(f"{table.sql} FOR SYSTEM_TIME AS OF {time}", without_times(table.columns), batch)
    alias = right_sql.split()[-1]
    on = [
        f"{(find(left, Role.KEY) or value(draw, left, INT)).sql} = {alias}.{key}",
        *further(draw, left, scalars(right)),
    ]
    is_valid = f" AND {time} >= {alias}.{since} AND {time} < {alias}.until"
    on = " AND ".join(on) + either("", is_valid + f" AND {alias}.deleted IS NOT TRUE" * (versions == "v_changes"))
    left = without_times(left, [Role.EVENT_TIME])
    result = joined(draw, f"{left_sql} {kind} JOIN {right_sql} ON {on}", left, right, source.rows, appends=True)
    return replace(result, distinct_times=source.distinct_times)
