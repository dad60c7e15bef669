"""What the generator knows of a query's result, and the SQL that gives it."""

import re
from dataclasses import dataclass, replace
from enum import Enum

INT, FLOAT, DECIMAL, TEXT, BOOLEAN, TIME, ARRAY = "int", "float", "decimal", "string", "boolean", "time", "array"


class Role(Enum):
    KEY = "has few values, so that joins find rows"
    EVENT_TIME = "is the event time"
    START = "is a window's start"
    END = "is a window's end"


@dataclass(frozen=True)
class Column:
    """A column or any other expression. A FLOAT is always exact, so it does not depend on the order of a sum."""

    sql: str
    type: str
    role: Role | None = None


class Need(Enum):
    """What an operator needs of its input. All but the first also need it to append."""

    ANY = "anything"
    TIMED = "an event time"
    DISTINCT_TIMES = "an event time that no two rows share"
    WINDOWED = "a window's start and end"

    def roles(self):
        return {Need.ANY: [], Need.WINDOWED: [Role.START, Role.END]}.get(self, [Role.EVENT_TIME])


@dataclass(frozen=True)
class Relation:
    sql: str
    """A table's name, or a query."""
    columns: list[Column]
    rows: float
    """Roughly how many it has at most."""
    appends: bool = False
    """Whether the planner must know that it only appends."""
    distinct_times: bool = False
    sessions: bool = False
    """Whether its windows are sessions, whose start does not tell when they end."""

    def meets(self, need):
        has_roles = all(find(self.columns, role) for role in need.roles())
        is_distinct = self.distinct_times or need != Need.DISTINCT_TIMES
        return need == Need.ANY or (self.appends and has_roles and is_distinct)


def find(columns, role):
    return next((column for column in columns if column.role == role), None)


def of_type(columns, *types):
    return [column for column in columns if column.type in types]


def scalars(columns):
    """Engines differ on how arrays that hold nulls compare."""
    return [column for column in columns if column.type != ARRAY]


def without_times(columns, keep=()):
    """The same columns after an operator that makes plain timestamps of them, but for the roles in `keep`."""
    return [column if column.role in (Role.KEY, *keep) else replace(column, role=None) for column in columns]


def listed(columns):
    return ", ".join(column.sql for column in columns)


def select(items, rest, rows, distinct=False, **properties):
    """`SELECT items rest`, in which each item gets a new name."""
    columns = [replace(item, sql=f"{item.type[0]}{at}") for at, item in enumerate(items)]
    named = ", ".join(f"{item.sql} AS {column.sql}" for item, column in zip(items, columns))
    return Relation(f"SELECT {'DISTINCT ' * distinct}{named} {rest}", columns, rows, **properties)


def either(ours, batch):
    """SQL that is spelled differently for DuckDB. It may be nested."""
    return f"«{ours}¦{batch}»"


def spellings(sql):
    """Our spelling of `sql`, and DuckDB's."""

    def spelled(text, which):
        while "«" in text:
            text = re.sub("«([^«»¦]*)¦([^«»¦]*)»", lambda match: match[which], text)
        return text

    return spelled(sql, 1), spelled(sql, 2)
