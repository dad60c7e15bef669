"""Values and conditions over the columns in a scope. None can fail, and they keep numbers small and exact."""

from draw import construct
from relation import (
    BOOLEAN,
    DECIMAL,
    FLOAT,
    INT,
    TEXT,
    TIME,
    Column,
    Role,
    find,
    of_type,
    scalars,
)

LITERALS = {
    INT: ["1", "0", "2", "-1"],
    FLOAT: ["0.5", "0", "-0.25"],
    DECIMAL: ["0.5", "0", "-0.25"],
    TEXT: ["'a'", "'ab'", "''"],
    BOOLEAN: ["true", "false"],
    TIME: ["TIMESTAMP '1970-01-01 00:00:00'", "TIMESTAMP '1969-12-31 23:59:55'"],
}
COMPARISONS = ["<>", "<=", ">=", "<", ">", "="]
# By the type of {x}: each expression with its own type. {y} has the type of {x}.
FORMS = {
    INT: [("{x} % 3", INT), ("{x} + {y}", INT), ("{x} - 1", INT), ("coalesce({x}, 0)", INT), ("nullif({x}, 1)", INT)],
    FLOAT: [("{x} + {y}", FLOAT), ("coalesce({x}, {y})", FLOAT)],
    DECIMAL: [("{x} - {y}", DECIMAL)],
    TEXT: [("length({x})", INT), ("left({x}, 1)", TEXT), ("coalesce({x}, 'b')", TEXT), ("upper({x})", TEXT)],
    BOOLEAN: [("NOT {x}", BOOLEAN)],
    TIME: [("{x} + INTERVAL '1' SECOND", TIME)],
}
WHERE = construct("WHERE")
NULL_SAFE, TWO_KEYS = construct("join: null-safe key"), construct("join: two keys")


def value(draw, scope, *types):
    """A column, or an expression that reads one, of one of `types` if any are named."""
    column = draw.pick(of_type(scope, *types) if types else scalars(scope))
    forms = [form for form in FORMS[column.type] if not types or form[1] in types]
    match draw.below(8):
        case 5 | 6 if forms:
            form, result = draw.pick(forms)
            return Column("(" + form.format(x=column.sql, y=draw.pick(of_type(scope, column.type)).sql) + ")", result)
        case 7 if draw.one_in(2) and not types:
            return Column(f"({comparison(draw, scope)})", BOOLEAN)
        case 7:
            return Column(f"CASE WHEN {comparison(draw, scope)} THEN {column.sql} END", column.type)
    return column


def key(draw, scope):
    """Mostly a value that many rows share."""
    keys = [column for column in scope if column.role == Role.KEY]
    return value(draw, scope) if draw.one_in(3) or not keys else draw.pick(keys)


def keys(draw, scope, least, most):
    return list(dict.fromkeys(key(draw, scope) for _ in range(least + draw.below(most - least + 1))))


def comparison(draw, scope):
    column = draw.pick(scalars(scope))
    others = [other.sql for other in of_type(scope, column.type) if other != column]
    match draw.below(8):
        case 0:
            return f"{column.sql} IS NOT NULL"
        case 1:
            return f"({column.sql} IS DISTINCT FROM {draw.pick(LITERALS[column.type] + others)})"
        case 2 if column.type == INT:
            return f"{column.sql} {draw.pick(['IN (0, 1, 2)', 'BETWEEN -1 AND 5', 'NOT IN (0, 2)', '% 2 = 0'])}"
    return f"{column.sql} {draw.pick(COMPARISONS[:-1])} {draw.pick(LITERALS[column.type] + others)}"


def condition(draw, scope):
    first = comparison(draw, scope)
    match draw.below(8):
        case 4:
            return f"({first} OR {comparison(draw, scope)})"
        case 5:
            return f"({first} OR {draw.pick(scalars(scope)).sql} IS NULL)"
        case 6:
            return f"({first} AND {comparison(draw, scope)})"
        case 7:
            return f"({first}) IS NOT TRUE"
    return first


def where(draw, scope, one_in=5):
    return f" WHERE {condition(draw, scope)}" if draw.part("where").maybe(WHERE, one_in) else ""


def pair(draw, left, right, of_keys=False):
    """A value of each scope, of the same type. Every relation has an INT."""
    both_keys = [find(side, Role.KEY) for side in (left, right)]
    if of_keys and all(both_keys) and not draw.one_in(4):
        return both_keys
    types = [column.type for column in scalars(left) if of_type(right, column.type)]
    shared = draw.pick([INT, *(it for it in types if it != TIME or not of_keys)])
    return [value(draw, side, shared) for side in (left, right)]


def equalities(draw, left, right):
    """The keys of a join."""
    found = []
    for at in range(1 + draw.maybe(TWO_KEYS, 8)):
        sides = pair(draw, left, right, of_keys=at == 0)
        one, other = reversed(sides) if draw.one_in(4) else sides
        is_null_safe = draw.maybe(NULL_SAFE, 5)
        found.append(f"({one.sql} IS NOT DISTINCT FROM {other.sql})" if is_null_safe else f"{one.sql} = {other.sql}")
    return found


def inequality(draw, left, right):
    one, other = pair(draw, left, right)
    return f"{one.sql} {draw.pick(COMPARISONS[:-1])} {other.sql}"


def items(draw, scope, needed=(), computed=True):
    """A SELECT list: an INT, the columns that `draw` must keep, those in `needed`, and some more."""
    draw.part("items")
    roles = [Role.KEY, *draw.need.roles()]
    chosen = [column for role in roles if (column := find(scope, role))]
    if draw.one_in(6):
        chosen = [column for column in chosen if column.role != Role.KEY]
    chosen = list(dict.fromkeys([*chosen, *needed, *draw.some(scope, 0, 3)]))
    if computed and draw.one_in(3):
        chosen.append(value(draw, scope))
    return chosen if of_type(chosen, INT) else [draw.pick(of_type(scope, INT)), *chosen]


def directed(draw, columns):
    """The items of an ORDER BY."""
    ways = ["", " DESC", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
    return ", ".join(column.sql + draw.pick(ways) for column in columns)


def total_order(draw, columns):
    """An order in which only rows that are equal in all `columns` tie."""
    return directed(draw, draw.some(columns, len(columns), len(columns)))
