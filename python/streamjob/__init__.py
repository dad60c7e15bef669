"""Write a streamjob `function` step as one Python function, with state and timers.

    @streamjob.function
    def count(row, context):
        context.state = (context.state or 0) + 1
        return {"user": row["user"], "clicks": context.state}

The step's `command` is then `[python3, -m, streamjob, FILE]`.
"""

from .context import Clock, Context, Timer
from .decorator import Function, function
from .errors import Reject, Retry
from .output import Row

__all__ = ["Clock", "Context", "Function", "Reject", "Retry", "Row", "Timer", "function"]
