"""Answers a call: takes each key's records, or its timer, through the user's handlers."""

import inspect
import json
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace
from typing import Any, get_type_hints

from . import output
from .context import Clock, Context, Timer
from .errors import Reject, Retry
from .input import row_readers, timestamp
from .state import StateCodec

_FIELDS: dict[Clock, str] = {"event": "eventTime", "processing": "processingTime"}
_dumps = json.JSONEncoder(separators=(",", ":")).encode


class Handler:
    """A user's function of a row or a timer, and perhaps of a context."""

    def __init__(self, code: Callable[..., Any]) -> None:
        if not inspect.isfunction(inspect.unwrap(code)):
            raise TypeError(f"streamjob decorates a function made with `def`, not {type(code).__name__}")
        self.code, self.name = code, code.__name__
        self.globals: dict[str, Any] = inspect.unwrap(code).__globals__
        if inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code):
            raise TypeError(f"`{self.name}` is async. Make it a plain `def`, which may call asyncio.run")
        parameters = list(inspect.signature(code).parameters.values())
        if len(parameters) not in (1, 2) or any(it.kind > it.POSITIONAL_OR_KEYWORD for it in parameters):
            raise TypeError(f"`{self.name}` must take a row or a timer, and may take a context after it")
        self._first, self._takes_context = parameters[0], len(parameters) == 2

    def annotation(self) -> Any:
        """The type of the first parameter. The other annotations may name what only a type checker imports."""
        if self._first.annotation is self._first.empty:
            return Any
        return get_type_hints(SimpleNamespace(__annotations__={"row": self._first.annotation}), self.globals)["row"]

    def rows(self, argument: Any, context: Context[Any]) -> list[str]:
        return output.rows(self.code(argument, context) if self._takes_context else self.code(argument), self.name)


class Calls:
    def __init__(self, on_record: Handler, on_timer: Handler | None) -> None:
        self._on_record, self._on_timer = on_record, on_timer
        self._read_row, self._read_key = row_readers(on_record.annotation())
        self._codec = StateCodec(on_record.globals)

    def answer(self, call: bytes) -> bytes:
        groups = json.loads(call, parse_float=Decimal)["groups"]
        return ('{"groups":[' + ",".join(map(self._group, groups)) + "]}").encode()

    def _group(self, group: dict[str, Any]) -> str:
        state, fired = self._codec.decode(group["state"]), group.get("timer")
        before = fired and _dumps(self._codec.encode(state))
        timers: dict[Clock, datetime | None] = {}
        results = []
        for record in [fired] if fired else group["records"]:
            undo = self._codec.snapshot(state)
            try:
                context = Context(group["key"] and self._read_key(group["key"]), state)
                rows = self._fire(record, context) if fired else self._on_record.rows(self._read_row(record), context)
            except (Reject, Retry) as error:
                state = undo()
                results.append(_failed(error))
                if isinstance(error, Retry):
                    # The records behind it must wait, and will be sent again.
                    break
            else:
                self._check(context, is_keyed=group["key"] is not None)
                state = context.state
                timers.update(context.timers)
                results.append('{"rows":[' + ",".join(rows) + "]}")
        fields = ['"results":[' + ",".join(results) + "]"]
        # Writing the state renews its `stateTtl`, which a timer that changes nothing should not do.
        if group["key"] is not None and (after := _dumps(self._codec.encode(state))) != before:
            fields.append('"state":' + after)
        if timers:
            times = {_FIELDS[clock]: time and time.isoformat() for clock, time in timers.items()}
            fields.append('"timers":' + _dumps(times))
        return "{" + ",".join(fields) + "}"

    def _fire(self, fired: dict[str, str], context: Context[Any]) -> list[str]:
        if self._on_timer is None:
            raise Reject(f"a timer from before an edit has fired, but there is no @{self._on_record.name}.on_timer")
        [timer] = (Timer(timestamp(fired[field]), clock) for clock, field in _FIELDS.items() if field in fired)
        return self._on_timer.rows(timer, context)

    def _check(self, context: Context[Any], is_keyed: bool) -> None:
        name = self._on_record.name
        if not is_keyed and (context.state is not None or context.timers):
            raise TypeError(f"`{name}` uses state or timers, which need `keyBy` on the step")
        if self._on_timer is None and any(context.timers.values()):
            raise TypeError(f"`{name}` sets a timer that nothing would handle. Add a function with @{name}.on_timer")


def _failed(error: Reject | Retry) -> str:
    message = (str(error) or type(error).__name__).encode(errors="backslashreplace").decode()
    return _dumps({"error": message, "retry": isinstance(error, Retry)})
