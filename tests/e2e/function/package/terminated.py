"""Once it waits for calls, a thread other than the main one gets SIGTERM."""

import atexit
import signal
import sys
import threading
import time

import streamjob


@streamjob.function
def step(row):
    return row


def is_waiting():
    frame = sys._current_frames()[threading.main_thread().ident]
    return frame.f_code.co_name == "serve" and threading.active_count() > 2


def terminate():
    while not is_waiting():
        time.sleep(0.01)
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)


# Ends a process that misses the signal.
signal.alarm(30)
atexit.register(print, "closed")
threading.Thread(target=terminate, daemon=True).start()
