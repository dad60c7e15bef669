"""Turns what a function returns into the JSON of its rows."""

import base64
import dataclasses
import json
import math
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar, Protocol
from uuid import UUID


class Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


Row = dict[str, Any]
"""A row as a dict, by column name."""

Output = Mapping[str, Any] | Dataclass | Iterable[Mapping[str, Any] | Dataclass] | None


def rows(output: Any, function: str) -> list[str]:
    """Each row is written as it is yielded, since the function may go on to change it."""
    if output is None:
        return []
    if _is_row(output) or isinstance(output, (str, bytes)) or not isinstance(output, Iterable):
        return [_row(output, function)]
    return [_row(row, function) for row in output]


def _is_row(value: Any) -> bool:
    return isinstance(value, (dict, Mapping)) or dataclasses.is_dataclass(type(value))


def _row(row: Any, function: str) -> str:
    if not _is_row(row):
        raise TypeError(
            f"`{function}` gave {type(row).__name__} as a row. Return a dict or a dataclass, a list of them or None, "
            "or yield them"
        )
    try:
        return _ENCODER.encode(row)
    except (TypeError, ValueError):
        # The fast encoder refuses NaN and keys such as dates, and does not say which column it stopped at.
        pass
    columns = {}
    for name, value in _simpler(row).items():
        try:
            columns[name] = _plain(value)
        except TypeError as error:
            raise TypeError(f"`{function}` gave a row with column `{name}`: {error}") from None
    return _ENCODER.encode(columns)


def _simpler(value: Any) -> Any:
    """Takes a value that JSON lacks one step towards JSON."""
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, (date, time)):
        return value.isoformat()
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (tuple, set, frozenset, deque)):
        return list(value)
    if hasattr(value, "tolist"):
        # The numbers and arrays of NumPy.
        return value.tolist()
    raise TypeError(f"no SQL type holds a value of type {type(value).__name__}. Convert it to a number or text")


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return _plain(_simpler(value))


_ENCODER = json.JSONEncoder(default=_simpler, allow_nan=False, separators=(",", ":"))
