"""The operators that put rows in order: top-N, deduplication, LIMIT and OVER. Rows tie only where it cannot show."""

from dataclasses import replace

from aggregates import LOGICAL, ORDERED, PLAIN, ROUNDED, aggregate
from draw import construct, operator, options
from expressions import LITERALS, directed, items, keys, total_order, value, where
from relation import (
    INT,
    TEXT,
    Column,
    Need,
    Role,
    either,
    find,
    listed,
    scalars,
    select,
    without_times,
)

RANKS = options("row_number", "rank", "dense_rank")
QUALIFY, SHOWN_RANK = construct("top-N: QUALIFY"), construct("top-N: with its rank")
KEEPS = options("deduplication: first in time", "deduplication: last in time", "deduplication: first to arrive")
OFFSET = construct("LIMIT: with OFFSET")
FRAMES = ROWS, RANGE = options("OVER: ROWS", "OVER: RANGE")
NEIGHBOURS = options("lag", "lead")
UNBOUNDED_RANK = construct("OVER: a rank without a bound")


def partitioned(columns):
    return f"PARTITION BY {listed(columns)} " if columns else ""


def bounded(draw, chosen, sql, call, bounds, rows, **properties):
    """Selects `chosen` of the rows whose rank `call` meets one of `bounds`."""
    bound, is_shown = draw.part("bound").pick(bounds), draw.maybe(SHOWN_RANK, 2)
    if draw.maybe(QUALIFY, 3):
        return select(chosen + [Column(call, INT)] * is_shown, f"FROM {sql} QUALIFY {call} {bound}", rows, **properties)
    ranked = select([*chosen, Column(call, INT)], f"FROM {sql}", rows)
    sql, scope = draw.aliased(f"({ranked.sql})", ranked.columns)
    return select(scope if is_shown else scope[:-1], f"FROM {sql} WHERE {scope[-1].sql} {bound}", rows, **properties)


def top(draw, sql, scope, window, rows, **properties):
    chosen, partition = items(draw, scope, computed=False), window + keys(draw.part("keys"), scope, 0, 1)
    rank = draw.part("order").pick(RANKS)
    order = total_order(draw, chosen) if rank == "row_number" else directed(draw, draw.some(scope, 1, 2))
    call = f"{rank}() OVER ({partitioned(list(dict.fromkeys(partition)))}ORDER BY {order})"
    bounds = ["= 1", "<= 2", "<= 3", "< 6", "= 2", "BETWEEN 2 AND 4"]
    return bounded(draw, chosen, sql + where(draw, scope), call, bounds, rows, **properties)


@operator("top-N", 8)
def top_n(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    return top(draw, sql, without_times(scalars(scope)), [], source.rows)


@operator("window top-N", 4, Need.WINDOWED)
def window_top_n(draw):
    source = draw.input(Need.WINDOWED, draw.window)
    sql, scope = draw.source(source)
    edges = [[Role.START, Role.END], [Role.END], [Role.START]]
    edges = draw.part("edges").pick(edges[:2] if source.sessions else edges)
    scope = without_times(scalars(scope), edges)
    return top(draw, sql, scope, [find(scope, it) for it in edges], source.rows, appends=True, sessions=source.sessions)


@operator("deduplication", 6)
def deduplication(draw):
    keep = draw.pick(KEEPS)
    source = draw.input(Need.TIMED if keep == KEEPS[2] else Need.DISTINCT_TIMES)
    sql, scope = draw.source(source)
    time, scope = find(scope, Role.EVENT_TIME).sql, without_times(scope)
    partition = keys(draw.part("keys"), scope, 1, 2)
    if keep == KEEPS[2]:
        # Only its key does not depend on which row that is.
        chosen, order = [*partition, Column("1", INT)], either("PROCTIME()", time)
    else:
        chosen, order = items(draw, scope), time + " DESC" * (keep == KEEPS[1])
    call = f"row_number() OVER ({partitioned(partition)}ORDER BY {order})"
    return bounded(draw, chosen, sql, call, ["= 1", "<= 1"], source.rows, appends=keep != KEEPS[1])


@operator("ORDER BY with LIMIT", 4)
def limit(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    chosen = items(draw, without_times(scalars(scope)))
    result = select(chosen, f"FROM {sql}{where(draw, scope)}", min(source.rows, 10))
    order, count = total_order(draw.part("order"), result.columns), draw.part("limit").pick([1, 3, 10])
    offset = f" OFFSET {draw.pick([1, 4])}" if draw.maybe(OFFSET, 3) else ""
    return replace(result, sql=f"{result.sql} ORDER BY {order} LIMIT {count}{offset}")


def over_calls(draw, scope, order, is_total, ranges, rows):
    """Calls over one window. Unless its `order` `is_total`, they treat rows that tie alike."""
    window, calls = f"{partitioned(keys(draw.part('keys'), scope, 0, 1))}ORDER BY {order}", []
    for at in range(1 + draw.part("calls").below(3)):
        kind = draw.part(f"call {at}").below(8)
        if kind == 7:
            draw.note(UNBOUNDED_RANK)
            calls.append(Column(f"{draw.pick(RANKS if is_total else RANKS[1:])}() OVER ({window})", INT))
        elif kind >= 5 and is_total:
            argument, more = value(draw, scope), draw.pick(["", ", 2", ", 1, {}"])
            more = more.format(LITERALS[argument.type][0]) if argument.type in (INT, TEXT) or "{" not in more else ""
            calls.append(Column(f"{draw.pick(NEIGHBOURS)}({argument.sql}{more}) OVER ({window})", argument.type))
        else:
            unit = draw.pick(FRAMES if is_total else [RANGE])
            start = draw.pick(["UNBOUNDED", *(["1", "3", "0"] if unit == ROWS else ranges)])
            frame = f" {unit.split()[-1]} BETWEEN {start} PRECEDING AND CURRENT ROW"
            frame = "" if (unit, start) == (RANGE, "UNBOUNDED") and draw.one_in(2) else frame
            names = PLAIN * 2 + ROUNDED + LOGICAL + ORDERED * is_total
            calls.append(aggregate(draw, scope, f" OVER ({window}{frame})", names))
            if "_agg(" in calls[-1].sql:
                draw.cost(rows * rows / 10)
    return calls


@operator("OVER in event time", 6, Need.TIMED, Need.DISTINCT_TIMES)
def over_in_time(draw):
    source = draw.input(Need.DISTINCT_TIMES if draw.one_in(2) or draw.need == Need.DISTINCT_TIMES else Need.TIMED)
    sql, scope = draw.source(source)
    ranges = [f"INTERVAL '{seconds}' SECOND" for seconds in (2, 10)]
    time = find(scope, Role.EVENT_TIME).sql
    calls = over_calls(draw, without_times(scope), time, source.distinct_times, ranges, source.rows)
    # A row that waits for the next one is behind the watermark.
    scope = without_times(scope, [] if any("lead(" in call.sql for call in calls) else [Role.EVENT_TIME])
    rest = f"FROM {sql}{where(draw, scope)}"
    return select(items(draw, scope) + calls, rest, source.rows, appends=True, distinct_times=source.distinct_times)


@operator("OVER in another order", 6)
def over(draw):
    source = draw.input()
    sql, scope = draw.source(source)
    scope = without_times(scalars(scope))
    # Each change may rewrite every later row.
    draw.cost(source.rows * source.rows / 150)
    if draw.part("order").one_in(3):
        calls = over_calls(draw, scope, directed(draw, [value(draw, scope, INT)]), False, ["1", "5", "0"], source.rows)
    else:
        scope = items(draw, scope, computed=False)
        calls = over_calls(draw, scope, total_order(draw.part("order"), scope), True, [], source.rows)
    return select(items(draw, scope) + calls, f"FROM {sql}{where(draw, scope)}", source.rows)
