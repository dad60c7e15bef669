"""A key's state as JSON, from which it comes back with the same types.

What JSON has is stored as it is. Anything else is `{"$python": [TYPE, VALUE]}`. Checkpoints and savepoints
hold this form, so it must stay readable.
"""

import base64
import dataclasses
import math
import pickle
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

_TAG = "$python"


def _pairs(value: Mapping[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in value.items()]


# For each type: how it becomes a simpler value, and how it is made from that again.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: (repr, float),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    bytes: (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda value: [value.days, value.seconds, value.microseconds], lambda parts: timedelta(*parts)),
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    deque: (lambda value: [list(value), value.maxlen], lambda parts: deque(*parts)),
    dict: (_pairs, dict),
    OrderedDict: (_pairs, OrderedDict),
    Counter: (_pairs, lambda pairs: Counter(dict(pairs))),
}
_BY_NAME = {kind.__name__: restore for kind, (_, restore) in _TYPES.items()}
_IMMUTABLE = {type(None), bool, int, float, str, bytes, Decimal, datetime}


class StateCodec:
    """Dataclasses and enums are found by their names in `names`, the globals of the function's file."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = names

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is dict and _TAG not in value and all(type(key) is str for key in value):
            return {key: self.encode(item) for key, item in value.items()}
        if kind in _TYPES:
            return {_TAG: [kind.__name__, self.encode(_TYPES[kind][0](value))]}
        if not (isinstance(value, Enum) or dataclasses.is_dataclass(kind)):
            raise TypeError(
                f"the state cannot hold a value of type {kind.__name__}. Use a dict, a list, a dataclass or a plain value"
            )
        if self._names.get(kind.__name__) is not kind:
            raise TypeError(
                f"the state holds a {kind.__name__}, which could not be restored. "
                "Define or import it by that name at the top of the function's file"
            )
        if isinstance(value, Enum):
            return {_TAG: [f"class {kind.__name__}", self.encode(value.value)]}
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {_TAG: [f"class {kind.__name__}", self.encode(fields)]}

    def decode(self, value: Any) -> Any:
        kind = type(value)
        if kind is Decimal:
            # The whole call is parsed with exact numbers, for the sake of its records.
            return float(value)
        if kind is list:
            return [self.decode(item) for item in value]
        if kind is not dict:
            return value
        if _TAG not in value:
            return {key: self.decode(item) for key, item in value.items()}
        name, content = self.decode(value[_TAG])
        return _BY_NAME[name](content) if name in _BY_NAME else self._instance(name.removeprefix("class "), content)

    def _instance(self, name: str, content: Any) -> Any:
        kind = self._names.get(name)
        if isinstance(kind, type) and issubclass(kind, Enum):
            return kind(content)
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
            raise TypeError(
                f"the saved state holds a {name}, which the function's file no longer has. "
                f"If it was renamed, add `{name} = NewName`"
            )
        saved = [field for field in dataclasses.fields(kind) if field.name in content]
        instance = kind(**{field.name: content[field.name] for field in saved if field.init})
        # `__post_init__` has had its say when the value was first made.
        for field in saved:
            object.__setattr__(instance, field.name, content[field.name])
        return instance

    def snapshot(self, value: Any) -> Callable[[], Any]:
        """Returns a way back to `value` as it is now. This runs for each record, and pickle copies fastest."""
        if type(value) in _IMMUTABLE:
            return lambda: value
        try:
            copy = pickle.dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError):
            encoded = self.encode(value)
            return lambda: self.decode(encoded)
        return lambda: pickle.loads(copy)
