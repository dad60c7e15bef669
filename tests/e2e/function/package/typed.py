"""Says what it was given, computes with it, and returns its first record again from the state."""

from __future__ import annotations

import enum
from collections import Counter, deque
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import TypedDict

import streamjob


class Size(enum.Enum):
    SMALL = "s"


class Item(TypedDict):
    price: Decimal


@dataclass
class Record:
    day: date
    big: int
    amount: Decimal
    ratio: float
    seen: datetime
    at: time
    blob: bytes
    size: Size
    items: list[Item]
    by_day: dict[date, float]
    note: str | None


@streamjob.function
def compute(row: Record, context):
    assert context.key == {"day": date(2024, 2, 29)}, context.key
    row.big -= 1
    row.amount = row.amount.copy_negate()
    row.ratio *= -2
    row.seen = (row.seen + timedelta(microseconds=1)).astimezone(timezone(timedelta(hours=2)))
    row.at = row.at.replace(hour=1)
    row.blob = row.blob[::-1]
    row.items = [{**item, "price": item["price"] * 3} for item in row.items]
    row.by_day = {day + timedelta(days=1): value for day, value in row.by_day.items()}
    return row


@streamjob.function
def same(row):
    return row


def others():
    return [{1: (2, 0.1)}, {3}, Counter("aab"), deque([1], 2), timedelta(days=-1), {"$python": ["set", []]}, 1e300, True]


@streamjob.function
def remember(row: Record, context):
    if context.state is None:
        context.state = [row, others()]
        return None
    assert repr(context.state[1]) == repr(others()), context.state
    return compute(context.state[0], context)
