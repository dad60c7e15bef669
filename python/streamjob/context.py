"""What a function knows about the current key, and may change."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Generic, Literal, TypeVar

Clock = Literal["event", "processing"]
State = TypeVar("State")


@dataclass(frozen=True)
class Timer:
    """A timer that has fired. `time` is what it was set to, in UTC."""

    time: datetime
    clock: Clock = "event"


class Context(Generic[State]):
    """The key of the current record or timer, with its state. It is valid until the function returns."""

    # A misspelt `context.stat = 1` must not be lost without a word.
    __slots__ = ("key", "state", "timers")

    def __init__(self, key: dict[str, Any] | None = None, state: State | None = None) -> None:
        self.key: dict[str, Any] = key or {}
        """The `keyBy` columns by name. Empty for a step without `keyBy`."""
        self.state: State | None = state
        """None for a new key. Assign to it or change it in place. None forgets the key."""
        self.timers: dict[Clock, datetime | None] = {}
        """The timers that this record has set, or cancelled (None). Earlier ones are not here."""

    def set_timer(self, time: datetime | timedelta, clock: Clock = "event") -> None:
        """Has the `on_timer` handler called for this key once `clock` passes `time`.

        A key has one timer on each clock, so this moves an earlier one. On the processing clock,
        a `timedelta` counts from now.
        """
        _check(clock)
        if isinstance(time, timedelta):
            if clock == "event":
                raise TypeError('an event-time timer needs a datetime. Add the row\'s time, or pass clock="processing"')
            time = datetime.now(timezone.utc) + time
        if not isinstance(time, datetime):
            raise TypeError(
                f"a timer needs a datetime, not {type(time).__name__}. "
                "To get a column as one, annotate the row with a dataclass that has a `datetime` field"
            )
        if time.utcoffset() is None:
            raise ValueError("a timer's datetime needs a time zone, as in datetime.now(timezone.utc)")
        self.timers[clock] = time.astimezone(timezone.utc)

    def cancel_timer(self, clock: Clock = "event") -> None:
        """Removes this key's timer on `clock`, if it has one."""
        _check(clock)
        self.timers[clock] = None


def _check(clock: Clock) -> None:
    if clock not in ("event", "processing"):
        raise ValueError(f'a timer\'s clock is "event" or "processing", not {clock!r}')
