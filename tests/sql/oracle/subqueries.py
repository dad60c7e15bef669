"""Subqueries in expressions, and LATERAL."""

from aggregates import PLAIN, aggregate, empty_in_both
from draw import construct, operator, options
from expressions import (
    COMPARISONS,
    condition,
    equalities,
    inequality,
    items,
    pair,
    value,
)
from relation import BOOLEAN, INT, Column, select, without_times

KINDS = options("IN", "NOT IN", "EXISTS", "NOT EXISTS", "ANY", "ALL", "scalar subquery")
PLACES = options("subquery: in WHERE", "subquery: under OR", "subquery: under NOT", "subquery: in SELECT")
CORRELATED, BY_INEQUALITY = options("subquery: correlated", "subquery: correlated by an inequality")
LATERAL_AGGREGATE = construct("LATERAL: with an aggregate")


def filtered(draw, sql, inner, outer, is_correlated):
    """The FROM and WHERE of a subquery."""
    found = []
    if is_correlated:
        draw.part("correlation").note(CORRELATED)
        is_unequal = draw.maybe(BY_INEQUALITY, 4)
        found += [] if is_unequal and draw.one_in(3) else equalities(draw, inner, outer)
        found += [inequality(draw, inner, outer)] if is_unequal else []
    if draw.part("inner where").one_in(3):
        found.append(condition(draw, inner))
    return f"FROM {sql}" + (f" WHERE {' AND '.join(found)}" if found else "")


def scopes(draw):
    inputs = draw.two_inputs()
    (outer_sql, outer), (inner_sql, inner) = map(draw.source, inputs)
    draw.cost(inputs[0].rows * inputs[1].rows / 3)
    return inputs, outer_sql, without_times(outer), empty_in_both(inner_sql), without_times(inner)


@operator("subquery", 20)
def subquery(draw):
    inputs, outer_sql, outer, inner_sql, inner = scopes(draw)
    kind, place = draw.part("kind").pick(KINDS + KINDS[-1:]), draw.pick(PLACES + PLACES[:1])
    rest = filtered(draw, inner_sql, inner, outer, draw.below(6) >= (1 if "EXISTS" in kind else 3))
    ours, theirs = pair(draw.part("compared"), outer, inner, of_keys=kind.endswith("IN"))
    if kind.endswith("IN"):
        test = Column(f"{ours.sql} {kind} (SELECT {theirs.sql} {rest})", BOOLEAN)
    elif kind.endswith("EXISTS"):
        test = Column(f"{kind} (SELECT 1 {rest})", BOOLEAN)
    elif kind in ("ANY", "ALL"):
        test = Column(f"{ours.sql} {draw.pick(COMPARISONS)} {kind} (SELECT {theirs.sql} {rest})", BOOLEAN)
    elif place == PLACES[-1]:
        call = aggregate(draw, inner)
        test = Column(f"SELECT {call.sql} {rest}", call.type)
    else:
        call = aggregate(draw, [column for column in inner if column.type == INT], names=PLAIN)
        compared = value(draw, outer, INT).sql if call.type == INT else "true"
        test = Column(f"{compared} {draw.pick(COMPARISONS)} (SELECT {call.sql} {rest})", BOOLEAN)

    if place == PLACES[-1]:
        return select([*items(draw, outer), Column(f"({test.sql})", test.type)], f"FROM {outer_sql}", inputs[0].rows)
    where = f"NOT ({test.sql})" if place == PLACES[2] else test.sql
    if place == PLACES[1] or draw.part("where").one_in(5):
        where += f" {'OR' if place == PLACES[1] else 'AND'} {condition(draw.part('where'), outer)}"
    return select(items(draw, outer), f"FROM {outer_sql} WHERE {where}", inputs[0].rows)


@operator("LATERAL", 3)
def lateral(draw):
    inputs, outer_sql, outer, inner_sql, inner = scopes(draw)
    rest, rows = filtered(draw, inner_sql, inner, outer, True), inputs[0].rows
    if draw.part("kind").maybe(LATERAL_AGGREGATE, 2):
        found = select([aggregate(draw, inner, names=PLAIN)], rest, 1)
    else:
        found, rows = select([value(draw, inner)], rest, 0), rows * inputs[1].rows / 3
    sql, added = draw.aliased(f"LATERAL ({found.sql})", found.columns)
    sql = f"LEFT JOIN {sql} ON TRUE" if draw.part("outer").one_in(2) else f"CROSS JOIN {sql}"
    return select(items(draw, outer + added, added), f"FROM {outer_sql} {sql}", rows)
