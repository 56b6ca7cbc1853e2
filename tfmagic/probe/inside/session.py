"""One session of TensorFlow's profiler, which lasts for a single run of a graph."""

import _thread
import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfmagic.probe.core import internals

_LOG_LINE = re.compile(
    rb"profiler_session\.cc|save_profile\.cc|before absl::InitializeLog|(?i:cupti)|device_tracer"
)


class ProfilerSession:
    """Only one can run in a process. This one never outlasts its graph, so the user's can always start."""

    def __init__(self) -> None:
        self.profile = b""
        """Stays empty if the session could not start, or was cut short."""
        self.has_started = False
        self._session: Any = None
        self._ended, self._stopping = _thread.allocate_lock(), _thread.allocate_lock()

    def start(self, most_seconds: float) -> None:
        """Does nothing while the user's own profiler runs."""
        # Asking first spares the user the error that a second session logs.
        if internals.module("profiler.profiler_v2")._profiler is not None:
            return
        session = internals.module("profiler.internal._pywrap_profiler").ProfilerSession()
        self._folder = tempfile.TemporaryDirectory(prefix="tfmagic-")
        try:
            self._session = session
            with _without_its_log():
                session.start(self._folder.name, {})
        except internals.tensorflow().errors.AlreadyExistsError:
            self._session = None
            self._folder.cleanup()
            return
        self.has_started = True
        self._ended.acquire()
        _thread.start_new_thread(self._guard, (most_seconds,))

    def stop(self) -> None:
        with self._stopping:
            session, self._session = self._session, None
            if session is None:
                return
            if self._ended.locked():
                self._ended.release()
            with self._folder as folder, _without_its_log():
                session.export_to_tb()
                # Its end is logged too.
                del session
                self.profile = next(Path(folder).rglob("*.xplane.pb")).read_bytes()

    def _guard(self, most_seconds: float) -> None:
        """A loop that runs far longer than last time would fill the memory with events."""
        if not self._ended.acquire(timeout=most_seconds):
            with self._stopping:
                if self._session is not None:
                    # Dropping a session ends it, and throws its events away.
                    self._session = None
                    self._folder.cleanup()


@contextlib.contextmanager
def _without_its_log() -> Iterator[None]:
    """The profiler logs each step of its own, which Jupyter shows in red. Other threads' lines pass on."""
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as stderr:
        try:
            os.dup2(held.fileno(), 2)
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if not _LOG_LINE.search(line))
