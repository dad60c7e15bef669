"""The two exceptions that concern one record. Any other one fails the attempt."""


class Reject(Exception):
    """The record is bad. It is skipped if the pipeline's `onError` allows, else the job fails.

    The record's rows are dropped, and its key's state and timers stay as they were before it.
    """


class Retry(Exception):
    """The record may work later. It comes again, up to `onError.retryLimit` times.

    The record's rows are dropped, and its key's state and timers stay as they were before it.
    """
