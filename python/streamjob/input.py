"""Turns a record's JSON into the types that the function's annotations ask for.

A call does not say what type a column has, so only an annotation can tell a TIMESTAMP from TEXT.
"""

import base64
import dataclasses
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict
from uuid import UUID

from .errors import Reject

Reader = Callable[[Any], Any]

_FRACTION = re.compile(r"\.(\d+)")


def _iso(text: str) -> str:
    """Python 3.10 reads no `Z`, and only three or six digits of a second."""
    if "." in text:
        text = _FRACTION.sub(lambda digits: "." + digits[1].ljust(6, "0")[:6], text)
    return text.replace("Z", "+00:00")


def timestamp(text: str) -> datetime:
    return datetime.fromisoformat(_iso(text))


# For each annotation: the JSON values that it takes, and how. NaN and the keys of a MAP come as text.
_SCALARS: dict[Any, tuple[tuple[type, ...], Reader]] = {
    str: ((str,), str),
    bool: ((bool, str), {True: True, False: False, "true": True, "false": False}.__getitem__),
    int: ((int, str), int),
    float: ((Decimal, int, str), float),
    Decimal: ((Decimal, int, str), Decimal),
    datetime: ((str,), timestamp),
    date: ((str,), date.fromisoformat),
    time: ((str,), lambda text: time.fromisoformat(_iso(text))),
    bytes: ((str,), lambda text: base64.b64decode(text, validate=True)),
    UUID: ((str,), UUID),
}


def row_readers(annotation: Any) -> tuple[Reader, Reader]:
    """Returns how to read a record, and how to read its key. Both raise `Reject` for a value that does not fit."""
    if _has_fields(annotation):
        fields = _fields(annotation)
        return _record(annotation, fields), _columns(fields)
    if annotation is Any or (get_origin(annotation) or annotation) in (dict, Mapping):
        read = _reader(annotation, "row")
        return read, read
    raise TypeError(f"a row cannot be read as {annotation!r}. Annotate it with a dataclass, a TypedDict or dict")


def _has_fields(annotation: Any) -> bool:
    return is_typeddict(annotation) or dataclasses.is_dataclass(annotation)


def _reader(annotation: Any, place: str) -> Reader:
    if annotation in (Any, object):
        return lambda value: value
    if get_origin(annotation) in (Union, UnionType):
        kinds = [kind for kind in get_args(annotation) if kind is not NoneType]
        if len(kinds) == 1:
            read_present = _reader(kinds[0], place)
            return lambda value: None if value is None else read_present(value)
    accepted, convert = _conversion(annotation, place)
    name = getattr(annotation, "__name__", annotation)

    def read(value: Any) -> Any:
        if type(value) not in accepted:
            if value is None:
                raise Reject(f"`{place}` is null. To take such records, annotate it `{name} | None`")
            # A column has one type in all records, so this is no fault of the record.
            raise TypeError(f"`{place}` is annotated {name}, but its column holds {reprlib.repr(value)}")
        try:
            return convert(value)
        except (ValueError, ArithmeticError, KeyError):
            raise Reject(f"`{place}`: {reprlib.repr(value)} is not a valid {name}") from None

    return read


def _conversion(annotation: Any, place: str) -> tuple[tuple[type, ...], Reader]:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in _SCALARS:
        return _SCALARS[origin]
    if isinstance(origin, type) and issubclass(origin, Enum):
        return (str, int), origin
    if origin in (list, Sequence):
        element = _reader(arguments[0] if arguments else Any, f"{place}[]")
        return (list,), lambda values: [element(value) for value in values]
    if origin in (dict, Mapping):
        if arguments in ((), (str, Any)):
            return (dict,), dict
        read_key, read_value = (_reader(argument, f"{place}[]") for argument in arguments)
        return (dict,), lambda entries: {read_key(key): read_value(value) for key, value in entries.items()}
    if _has_fields(annotation):
        return (dict,), _record(annotation, _fields(annotation))
    known = ", ".join(kind.__name__ for kind in _SCALARS)
    raise TypeError(f"`{place}` cannot be read as {annotation!r}. Use {known}, list, dict, an Enum, a dataclass or Any")


def _fields(kind: Any) -> dict[str, Reader]:
    hints = get_type_hints(kind)
    names = hints if is_typeddict(kind) else [field.name for field in dataclasses.fields(kind) if field.init]
    return {name: _reader(hints[name], f"{kind.__name__}.{name}") for name in names}


def _columns(fields: dict[str, Reader]) -> Reader:
    """Converts the columns that `fields` names, and keeps the others."""
    return lambda row: {name: fields[name](value) if name in fields else value for name, value in row.items()}


def _record(kind: Any, fields: dict[str, Reader]) -> Reader:
    is_dict, columns = is_typeddict(kind), _columns(fields)
    if is_dict:
        required = set(kind.__required_keys__)
    else:
        without_default = (it for it in dataclasses.fields(kind) if it.default is it.default_factory)
        required = {field.name for field in without_default if field.init}

    def read(row: dict[str, Any]) -> Any:
        if not required <= row.keys():
            missing = min(required - row.keys())
            raise TypeError(f"`{kind.__name__}.{missing}` is not a column of the input, which has: {', '.join(row)}")
        if is_dict:
            return columns(row)
        return kind(**{name: convert(row[name]) for name, convert in fields.items() if name in row})

    return read
