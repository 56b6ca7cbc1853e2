"""Keeps a thread of ours from importing while the user's code runs.

Two threads that import at once can each be handed a module that the other has only half run. An import
would also fix settings, such as NumPy's number of threads, that the user's code is about to make.
"""

import contextlib
import sys
import threading


class ImportRefused(BaseException):
    """No `Exception`: neither a library nor an instrument may take it for a lasting failure."""


class ImportBan:
    def __init__(self, thread: threading.Thread) -> None:
        self._thread = thread
        sys.meta_path.insert(0, self)

    def lift(self) -> None:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> None:
        if threading.get_ident() == self._thread.ident and self._thread.is_alive():
            raise ImportRefused(name)
