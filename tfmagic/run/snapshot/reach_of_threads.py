"""Finds what the user's other threads can reach, which a rehearsal must not rewind under them."""

import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from tfmagic.probe.source import libraries
from tfmagic.probe.source.locator import is_user_file
from tfmagic.run.snapshot.walk import Walk
from tfmagic.syntax import reach


def library_at_work(foreign: set[str]) -> str | None:
    """One of these libraries whose code another thread is running."""
    frames = sys._current_frames()
    for thread in set(threading.enumerate()) - {threading.current_thread(), threading.main_thread()}:
        stack = traceback.walk_stack(frames[thread.ident]) if thread.ident in frames else ()
        for package in (libraries.package_of(frame.f_globals.get("__name__")) for frame, _ in stack):
            if package in foreign:
                return package
    return None


def user_threads(namespace: dict[str, Any]) -> Iterator[tuple[str, Walk]]:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread in (threading.current_thread(), threading.main_thread()):
            continue
        walk, frame = Walk(namespace), frames.get(thread.ident or 0)
        # A timer holds its function without running it yet.
        waiting = getattr(thread, "function", None) if isinstance(thread, threading.Timer) else None
        code = getattr(waiting, "__code__", None)
        is_users = code is not None and is_user_file(code.co_filename)
        if is_users:
            walk.from_objects([waiting, getattr(thread, "args", None)], thread.name)
        while frame is not None:
            if is_user_file(frame.f_code.co_filename):
                is_users = True
                walk.from_objects(frame.f_locals.values(), thread.name)
                for name in reach.global_names(frame.f_code) if frame.f_globals is namespace else ():
                    walk.from_name(name)
            frame = frame.f_back
        if is_users:
            yield thread.name, walk
