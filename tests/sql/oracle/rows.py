"""Tables, and the operators that need no keys: SELECT, UNNEST and the set operations."""

from dataclasses import replace

from draw import construct, operator, options
from expressions import items, value, where
from relation import (
    ARRAY,
    DECIMAL,
    FLOAT,
    INT,
    TEXT,
    TIME,
    Column,
    Need,
    Relation,
    Role,
    find,
    of_type,
    scalars,
    select,
    without_times,
)

TABLES = {
    "a": {"schema": "k INT, n INT, s TEXT, ns INT[], ts TIMESTAMP"},
    "b": {"schema": "k BIGINT, n INT, f DOUBLE, ts TIMESTAMP", "distinctTimes": True},
    "c": {"schema": "id INT, k INT, n INT, s TEXT, ns INT[]", "primaryKey": ["id"]},
    "d": {"schema": "id BIGINT, part TEXT, k BIGINT, n INT, m DECIMAL(8,2)", "primaryKey": ["part", "id"]},
    "v": {"schema": "id INT, n INT, s TEXT, ts TIMESTAMP", "primaryKey": ["id"]},
}
TYPES = {
    "INT": INT,
    "BIGINT": INT,
    "TEXT": TEXT,
    "DOUBLE": FLOAT,
    "DECIMAL(8,2)": DECIMAL,
    "INT[]": ARRAY,
    "TIMESTAMP": TIME,
}
CHANGES, VALUES = options("table of changes", "VALUES")
SET_OPERATIONS = options("UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
OUTER_UNNEST, ORDINALITY = construct("UNNEST: LEFT JOIN"), construct("UNNEST: WITH ORDINALITY")


def read(draw, name):
    draw.query.tables.add(name)
    appends = "primaryKey" not in TABLES[name]
    roles = {"k": Role.KEY, "ts": Role.EVENT_TIME if appends else None}
    columns = [column.split() for column in TABLES[name]["schema"].split(", ")]
    columns = [Column(column, TYPES[declared], roles.get(column)) for column, declared in columns]
    if not appends:
        draw.note(CHANGES)
    return Relation(name, columns, draw.query.sizes[name], appends, "distinctTimes" in TABLES[name])


@operator("table", 0, Need.TIMED, Need.DISTINCT_TIMES)
def table(draw):
    if draw.need == Need.ANY and draw.maybe(VALUES, 30):
        sql = "SELECT * FROM (VALUES (1, 'a'), (1, 'a'), (0, NULL), (NULL, 'ab'), (2, '')) AS list(k, s)"
        return Relation(sql, [Column("k", INT, Role.KEY), Column("s", TEXT)], 5)
    return read(draw, draw.pick({Need.ANY: "abcdccddv", Need.TIMED: "ab"}.get(draw.need, "b")))


@operator("SELECT", 4, *Need)
def projection(draw):
    source = draw.input(draw.need, draw.window)
    sql, scope = draw.source(source)
    result = select(items(draw, scope), f"FROM {sql}{where(draw, scope, 2)}", source.rows)
    return replace(source, sql=result.sql, columns=result.columns)


@operator("UNNEST", 4, Need.TIMED)
def unnest(draw):
    source = draw.input(draw.need)
    sql, scope = draw.source(source)
    alias, arrays = draw.name("u"), of_type(scope, ARRAY)
    array = draw.part("array").pick(arrays).sql if arrays else f"ARRAY[{value(draw, scope, INT).sql}, 1]"
    added = [Column(f"{alias}.item", INT)]
    if draw.maybe(ORDINALITY, 3):
        joined = f"UNNEST({array}) WITH ORDINALITY AS {alias}(item, place)"
        added.append(Column(f"{alias}.place", INT))
    else:
        joined = f"UNNEST({array}) AS {alias}(item)"
    joined = f"LEFT JOIN {joined} ON TRUE" if draw.maybe(OUTER_UNNEST, 3) else f"CROSS JOIN {joined}"
    scope = without_times(scope, [Role.EVENT_TIME]) + added
    rest = f"FROM {sql} {joined}{where(draw, scope)}"
    return select(items(draw, scope, added), rest, source.rows * 2, appends=source.appends)


@operator("DISTINCT", 3)
def distinct(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    chosen = without_times(items(draw, scalars(scope)))
    return select(chosen, f"FROM {sql}{where(draw, scope)}", source.rows, distinct=True, appends=source.appends)


@operator("set operation", 11, Need.TIMED)
def set_operation(draw):
    inputs = draw.two_inputs(draw.need)
    (left_sql, left), (right_sql, right) = map(draw.source, inputs)
    name = draw.part("operation").pick(SET_OPERATIONS if draw.need == Need.ANY else SET_OPERATIONS[:1])
    # Wide rows would seldom be equal.
    pairs = [[find(side, Role.KEY) or value(draw, side, INT) for side in (left, right)]]
    for column in draw.some(scalars(left), 0, 2 if "UNION" in name else 1):
        if of_type(right, column.type):
            pairs.append(without_times([column, value(draw, right, column.type)]))
    if draw.need == Need.TIMED:
        pairs.append([find(side, Role.EVENT_TIME) for side in (left, right)])
    first = select([pair[0] for pair in pairs], f"FROM {left_sql}{where(draw, left)}", 0)
    second = select([pair[1] for pair in pairs], f"FROM {right_sql}{where(draw, right, 3)}", 0)
    appends = "UNION" in name and all(source.appends for source in inputs)
    return Relation(f"{first.sql} {name} {second.sql}", first.columns, sum(it.rows for it in inputs), appends)
