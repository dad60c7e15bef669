"""Calls of aggregates whose value does not depend on the order of arrival, and GROUP BY."""

from dataclasses import replace

from draw import construct, operator, options
from expressions import comparison, condition, directed, keys, value, where
from relation import (
    ARRAY,
    BOOLEAN,
    DECIMAL,
    FLOAT,
    INT,
    TEXT,
    Column,
    either,
    listed,
    of_type,
    select,
    without_times,
)

PLAIN = options("count(*)", "count", "sum", "min", "max")
ROUNDED = options("avg", "stddev", "stddev_pop", "var", "var_pop", "median", "percentile_cont")
LOGICAL = options("bool_and", "bool_or")
ORDERED = options("first_value", "last_value", "array_agg", "string_agg")
DISTINCT, FILTER, IGNORE_NULLS = options("aggregate: DISTINCT", "aggregate: FILTER", "aggregate: IGNORE NULLS")
HAVING, NO_KEY = construct("HAVING"), construct("aggregate without GROUP BY")
GROUPINGS = options("ROLLUP", "CUBE", "GROUPING SETS")


def aggregate(draw, scope, over="", names=PLAIN * 2 + ROUNDED + LOGICAL + ORDERED):
    """With `over`, an aggregate that depends on order takes that of its window."""
    name = draw.pick(names)
    is_filtered = name not in ORDERED[:2] and draw.maybe(FILTER, 6)
    end = (f" FILTER (WHERE {condition(draw, scope)})" if is_filtered else "") + over
    if name == "count(*)":
        return Column(name + end, INT)
    if name in ORDERED:
        return ordered(draw, scope, name, end, over)
    if name in ROUNDED:
        return rounded(draw, scope, name, end)
    if name in LOGICAL:
        return Column(f"{name}({comparison(draw, scope)}){end}", BOOLEAN)
    argument = value(draw, scope, INT, FLOAT, DECIMAL) if name == "sum" else value(draw, scope)
    sql = f"{name}({'DISTINCT ' * draw.maybe(DISTINCT, 4)}{argument.sql}){end}"
    return Column(sql, INT if name == "count" else argument.type)


def rounded(draw, scope, name, end):
    number = (
        value(draw, scope, INT, FLOAT).sql if name == "avg" else f"CAST({value(draw, scope, INT).sql} % 100 AS DOUBLE)"
    )
    if name == "percentile_cont":
        ours = (
            f"percentile_cont({number}, 0.25)"
            if "OVER" in end
            else f"percentile_cont(0.25) WITHIN GROUP (ORDER BY {number})"
        )
        call = either(ours, f"quantile_cont({number}, 0.25)")
    else:
        call = (
            f"{either('var', 'var_samp') if name == 'var' else name}({'DISTINCT ' * draw.maybe(DISTINCT, 5)}{number})"
        )
    # The last digits depend on the order of the rows. No likely value is near the point at which this rounds.
    return Column(f"floor({call}{end} * 100 + 0.31831)", FLOAT)


def ordered(draw, scope, name, end, over):
    if name == "string_agg":
        has_text = of_type(scope, TEXT)
        argument = (
            value(draw, scope, TEXT) if has_text else Column(f"CAST({value(draw, scope, INT).sql} AS TEXT)", TEXT)
        )
    else:
        argument = value(draw, scope, INT) if name == "array_agg" else value(draw, scope)
    is_distinct = name.endswith("_agg") and not over and draw.maybe(DISTINCT, 4)
    # Rows that tie have the same argument.
    order = (
        [argument] if is_distinct else list({column.sql: column for column in (value(draw, scope), argument)}.values())
    )
    order = "" if over else f" ORDER BY {directed(draw, order)}"
    if name.endswith("_agg"):
        separator = ", '|'" if name == "string_agg" else ""
        sql = f"{name}({'DISTINCT ' * is_distinct}{argument.sql}{separator}{order}){end}"
        return Column(sql, TEXT if separator else ARRAY)
    ours, batch = (
        f"{name}({argument.sql}{order})",
        f"{name if over else name.removesuffix('_value')}({argument.sql}{order})",
    )
    if draw.maybe(IGNORE_NULLS, 3):
        ours += " IGNORE NULLS"
        batch = f"{name}({argument.sql} IGNORE NULLS)" if over else f"{batch} FILTER ({argument.sql} IS NOT NULL)"
    return Column(either(ours, batch) + end, argument.type)


def aggregates(draw, scope, chosen_keys):
    """The aggregates of a GROUP BY, with an INT among them if the keys have none, and the conditions of its HAVING."""
    calls = [aggregate(draw.part(f"aggregate {at}"), scope) for at in range(1 + draw.part("aggregates").below(3))]
    if not of_type(calls + chosen_keys, INT):
        calls.append(Column("count(*)", INT))
    having = []
    if draw.part("having").maybe(HAVING, 4):
        having.append(condition(draw, [aggregate(draw, scope, names=PLAIN)]))
    return calls, having


def grouping_sets(draw, chosen):
    """An item of GROUP BY over the columns `chosen`, and what tells its sets apart."""
    name = draw.pick(GROUPINGS)
    sets = listed(chosen)
    if name == "GROUPING SETS":
        sets = ", ".join(dict.fromkeys(f"({listed(it)})" for it in (chosen, chosen[1:], draw.some(chosen, 0, 1))))
    marks = [Column(f"grouping({listed(chosen)})", INT)] if draw.one_in(2) else []
    return f"{name} ({sets})", marks


def grouped(items, source, by, having, rows, **properties):
    rest = f"FROM {source}" + (f" GROUP BY {by}" if by else "")
    if having:
        rest += f" HAVING {' AND '.join(having)}"
    return select(items, rest, rows, **properties)


def unless_empty(relation, having):
    """An aggregate without GROUP BY over no rows gives no row here."""
    return replace(relation, sql=relation.sql + either("", f" {'AND' if having else 'HAVING'} count(*) > 0"))


def empty_in_both(sql):
    """Inside a subquery such an aggregate may have SQL's row, so both engines are told to leave it out."""
    for clause in (" AND count(*) > 0", " HAVING count(*) > 0"):
        sql = sql.replace(either("", clause), clause)
    return sql


@operator("GROUP BY", 12)
def group_by(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    scope = without_times(scope)
    chosen = [] if draw.part("keys").maybe(NO_KEY, 6) else keys(draw, scope, 1, 2)
    calls, having = aggregates(draw, scope, chosen)
    # The result need not have its key.
    shown = chosen[1:] if draw.part("hidden").one_in(6) and of_type(calls, INT) else chosen
    result = grouped(
        shown + calls, sql + where(draw, scope), listed(chosen), having, min(source.rows, 30 ** len(chosen))
    )
    return result if chosen else unless_empty(result, having)


@operator("GROUP BY with sets", 3)
def group_by_sets(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    scope = without_times(scope)
    chosen = draw.part("keys").some([column for column in scope if column.type != ARRAY], 1, 2)
    by, marks = grouping_sets(draw, chosen)
    calls, having = aggregates(draw, scope, chosen)
    draw.cost(source.rows * 4)
    return unless_empty(grouped(chosen + marks + calls, sql + where(draw, scope), by, having, source.rows * 2), having)
