"""`@streamjob.function`, and the object that it makes."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar

from . import server
from .calls import Calls, Handler
from .context import Context, Timer
from .output import Output

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned", bound=Output)
OnTimer = TypeVar("OnTimer", bound=Callable[[Timer, Context[Any]], Output] | Callable[[Timer], Output])


class Function(Generic[Parameters, Returned]):
    """A decorated function. Calling it calls the plain function, as a unit test would."""

    def __init__(self, code: Callable[Parameters, Returned]) -> None:
        self._code, self._on_record = code, Handler(code)
        self._on_timer: Handler | None = None
        self.__doc__ = code.__doc__
        if code.__module__ == "__main__" and server.PORT in os.environ:
            atexit.register(_explain_exit)

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        return self._code(*arguments, **keywords)

    def on_timer(self, code: OnTimer) -> OnTimer:
        """Decorates the function of `(timer, context)` that is called when a key's timer fires."""
        if self._on_timer is not None:
            raise TypeError(
                f"`{self._on_timer.name}` already handles the timers of `{self._on_record.name}`. "
                "Use one handler, and look at `timer.clock`"
            )
        self._on_timer = Handler(code)
        return code

    def serve(self) -> NoReturn:
        """Answers the worker's calls until the process is told to end. `python3 -m streamjob FILE` calls this."""
        atexit.unregister(_explain_exit)
        server.serve(Calls(self._on_record, self._on_timer).answer)


def function(code: Callable[Parameters, Returned]) -> Function[Parameters, Returned]:
    """Makes a step of a function of `(row)` or `(row, context)`.

    It returns a row, a list of rows or None, or it yields rows. A row is a dict or a dataclass. If `row` is annotated
    with a dataclass or a TypedDict, the columns are converted to the types of its fields.
    """
    return Function(code)


def _explain_exit() -> None:
    # After an uncaught exception, the traceback is the explanation.
    if not hasattr(sys, "last_value"):
        print(f"The function was never served. Start it with: python3 -m streamjob {sys.argv[0]}", file=sys.stderr)
