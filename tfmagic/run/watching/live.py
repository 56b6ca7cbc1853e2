"""Hands live reports to a listener, about once a second."""

import contextlib
import threading
import time
from collections.abc import Callable

from tfmagic.model.report import Report
from tfmagic.run.watching.import_ban import ImportBan, ImportRefused

Listener = Callable[[Report], None]
REFRESH_SECONDS = 0.9


class LiveFeed:
    """The watched thread refreshes when it can, as Colab may drop updates from others.

    A ticker fills the gaps. It leaves a picture that needs an import to the watched thread.
    """

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._source: Callable[[], Report] | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._refreshed = time.monotonic()
        self._ticker: threading.Thread | None = None
        self._ban: ImportBan | None = None

    def follow(self, source: Callable[[], Report] | None) -> None:
        self._source = source
        if self._listener and source and self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, name="tfmagic live", daemon=True)
            self._ban = ImportBan(self._ticker)
            self._ticker.start()

    def refresh(self, *, urgent: bool = False) -> None:
        """`urgent` is for the last chance before the watched thread blocks."""
        listener, source = self._listener, self._source
        if listener is None or source is None or not (urgent or self._age() >= 0.8 * REFRESH_SECONDS):
            return
        if not self._lock.acquire(timeout=1.0 if urgent else 0):
            return
        try:
            # A live picture is never worth an error in the user's code; the final report is built afresh.
            with contextlib.suppress(Exception):
                listener(source())
            self._refreshed = time.monotonic()
        finally:
            self._lock.release()

    def close(self) -> None:
        self._source = None
        self._closed.set()
        if self._ticker is not None and self._ticker.is_alive():
            self._ticker.join(timeout=2)
        if self._ban is not None:
            self._ban.lift()

    def _age(self) -> float:
        return time.monotonic() - self._refreshed

    def _tick(self) -> None:
        patience = 1.1 * REFRESH_SECONDS
        while not self._closed.wait(max(0.05, patience - self._age())):
            try:
                if self._age() >= patience:
                    self.refresh()
            except ImportRefused:
                self._closed.wait(patience)
