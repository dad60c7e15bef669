"""The window table functions, the aggregates over them, and the older group windows."""

from dataclasses import dataclass, replace

from aggregates import aggregates, grouped, grouping_sets
from draw import Unfit, construct, operator, options
from expressions import items, keys, where
from relation import (
    TIME,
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

FUNCTIONS = TUMBLE, HOP, CUMULATE, SESSION = options("TUMBLE", "HOP", "CUMULATE", "SESSION")
OFFSET, BY_KEY, SETS = options("window: offset", "window: sessions by key", "window aggregate: with sets")
OVER_WINDOWED = construct("window aggregate: over a query with windows")


@dataclass(frozen=True)
class Window:
    function: str
    lengths: list[int]
    """Its arguments, in seconds."""
    offset: int

    def copies(self):
        """In how many windows a row is at most."""
        return self.lengths[-1] / self.lengths[0]


def window_of(draw, functions=FUNCTIONS):
    """The window that the operator above asks for, or else a new one."""
    if draw.window:
        if draw.window.function not in functions:
            raise Unfit
        return draw.window
    function = draw.part("window").pick(functions)
    choices = {
        TUMBLE: [[10], [3], [7]],
        HOP: [[5, 10], [2, 6], [4, 10]],
        CUMULATE: [[5, 10], [3, 12]],
        SESSION: [[2], [1], [5]],
    }
    lengths = draw.pick(choices[function])
    has_offset = function != SESSION and functions == FUNCTIONS and draw.maybe(OFFSET, 3)
    return Window(function, lengths, draw.pick([1, -2, 13]) if has_offset else 0)


def intervals(lengths):
    return ", ".join(f"INTERVAL '{seconds}' SECOND" for seconds in lengths)


def batch_windows(source, window, partition):
    """The same rows for DuckDB, by the macros of batch.py."""
    time, lengths = find(source.columns, Role.EVENT_TIME).sql, ", ".join(map(str, window.lengths))
    arguments = f"{partition or 0}, {lengths}" if window.function == SESSION else f"{lengths}, shift := {window.offset}"
    timed = f"SELECT *{'' if time == 'ts' else f', {time} AS ts'} FROM {source.sql}"
    windows = f"{window.function.lower()}s(timed, {arguments})"
    return f"(WITH timed AS ({timed}) SELECT *, window_end - INTERVAL 1 MILLISECOND AS window_time FROM {windows})"


def edges(prefix=""):
    roles = {"window_start": Role.START, "window_end": Role.END, "window_time": Role.EVENT_TIME}
    return [Column(prefix + name, TIME, role) for name, role in roles.items()]


def table_function(draw):
    """A call as an item of FROM, its columns, the key of its sessions if any, and the properties of its rows."""
    source, window = draw.named(draw.input(Need.TIMED)), window_of(draw)
    partition = []
    if window.function == SESSION and draw.part("partition").maybe(BY_KEY, 2):
        partition = [find(source.columns, Role.KEY) or draw.pick(scalars(without_times(source.columns)))]
    table = f"TABLE {source.sql}" + (f" PARTITION BY {listed(partition)}" if partition else "")
    lengths = intervals(window.lengths + [window.offset] * bool(window.offset))
    call = f"TABLE({window.function}({table}, DESCRIPTOR({find(source.columns, Role.EVENT_TIME).sql}), {lengths}))"
    columns = without_times(source.columns) + edges()
    sql, scope = draw.aliased(call, columns, batch_windows(source, window, listed(partition)))
    partition = [scope[columns.index(column)] for column in without_times(partition)]
    return sql, scope, partition, {"rows": source.rows * window.copies(), "sessions": window.function == SESSION}


@operator("window table function", 2, Need.TIMED, Need.WINDOWED)
def windowed_rows(draw):
    sql, scope, _, properties = table_function(draw)
    return select(items(draw, scope, scope[-3:-2]), f"FROM {sql}{where(draw, scope)}", appends=True, **properties)


@operator("window aggregate", 8, Need.TIMED, Need.WINDOWED)
def window_aggregate(draw):
    if draw.part("input").maybe(OVER_WINDOWED, 5):
        source = draw.input(Need.WINDOWED, draw.window)
        (sql, scope), partition = draw.source(source), []
        properties = {"rows": source.rows, "sessions": source.sessions}
        window = [find(scope, Role.START), find(scope, Role.END)]
    else:
        sql, scope, partition, properties = table_function(draw)
        window = scope[-3:] if draw.part("time").one_in(2) or draw.need == Need.TIMED else scope[-3:-1]
    others = without_times([column for column in scope if column not in window and column.sql[-12:] != ".window_time"])
    chosen = list(dict.fromkeys(partition + keys(draw.part("keys"), others, 0, 1)))
    by, marks = listed(chosen), []
    if chosen and not partition and all(column in others for column in chosen) and draw.part("sets").maybe(SETS, 4):
        by, marks = grouping_sets(draw, chosen)
    calls, having = aggregates(draw, others, chosen)
    by = listed(window) + (f", {by}" if by else "")
    return grouped(window + chosen + marks + calls, sql + where(draw, others), by, having, appends=True, **properties)


@operator("group window", 3, Need.TIMED, Need.WINDOWED)
def group_window(draw):
    source, window = draw.named(draw.input(Need.TIMED)), window_of(draw, [TUMBLE, HOP, SESSION])
    if window.offset:
        raise Unfit
    chosen = draw.part("keys").some([column for column in scalars(source.columns) if column.type != TIME], 0, 1)
    sql, scope = draw.aliased(source.sql, source.columns, batch_windows(source, window, listed(chosen)))
    chosen = [scope[source.columns.index(column)] for column in chosen]
    arguments = f"({find(scope, Role.EVENT_TIME).sql}, {intervals(window.lengths)})"
    shown = [
        replace(edge, sql=either(f"{window.function}_{name}{arguments}", edge.sql))
        for edge, name in zip(edges(), ["START", "END", "ROWTIME"])
    ]
    calls, having = aggregates(draw, without_times(scope), chosen)
    by = ", ".join([either(window.function + arguments, listed(edges())), *(column.sql for column in chosen)])
    rows = source.rows * window.copies()
    return grouped(shown + chosen + calls, sql, by, having, rows, appends=True, sessions=window.function == SESSION)
