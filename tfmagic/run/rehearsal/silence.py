"""Keeps a rehearsal from showing anything, or from acting on the notebook."""

import builtins
import collections
import contextlib
import getpass
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from tfmagic.probe.core.patches import AnyCallable, Patches, do_nothing
from tfmagic.probe.source.locator import is_user_file
from tfmagic.syntax.parsing import no_warnings

# %time holds code that the cell depends on, and the snapshot undoes the other two. The rest are skipped.
_REHEARSED_MAGICS = ("time", "timeit", "cd", "env")
_ONLY_SHOWN = re.compile(r"comm_(open|msg|close)|stream|(update_)?display_data|execute_result|clear_output")


class Silence:
    def __init__(self, is_rehearsing: Callable[[], bool], stop: Callable[[str], NoReturn]) -> None:
        self._is_rehearsing, self._stop = is_rehearsing, stop
        self.skipped: list[str] = []
        """The user's log messages and shell commands."""
        self._writers: list[tuple[Any, AnyCallable]] = []

    def attach(self, patches: Patches, shell: Any) -> None:
        self._mute_streams(patches)
        mute_descriptors(patches)
        self._mute_logging(patches)
        self._mute_shell(patches, shell)
        if session := getattr(getattr(shell, "kernel", None), "session", None):
            self._mute_front_end(patches, session)
        _set_figures_aside(patches)

    def _instead(self, replacement: AnyCallable) -> Callable[[AnyCallable], AnyCallable]:
        """Other threads go on as usual."""
        return lambda original: (
            lambda *args, **kwargs: (replacement if self._is_rehearsing() else original)(*args, **kwargs)
        )

    def _mute_streams(self, patches: Patches) -> None:
        patches.set(sys, "displayhook", self._instead(do_nothing)(sys.displayhook))
        # Patched in place, because log handlers and progress bars hold on to the stream itself.
        for stream in (sys.stderr, sys.stdout):
            stream.flush()
            self._writers.append((stream, stream.write))
            patches.wrap(stream, "write", self._instead(len))

    def renew_aliases(self, namespace: dict[str, Any]) -> None:
        """For names such as `write = sys.stdout.write`, which the snapshot puts back."""
        for stream, original in self._writers:
            aliases = [
                name
                for name, value in namespace.items()
                if type(value) is type(original) and value == original
            ]
            namespace.update(dict.fromkeys(aliases, stream.write))

    def _mute_logging(self, patches: Patches) -> None:
        def note(_logger: object, record: logging.LogRecord) -> None:
            with contextlib.suppress(Exception):
                self.skipped += [record.getMessage()] if is_user_file(record.pathname) else []

        patches.wrap(logging.Logger, "handle", self._instead(note))
        # Setting logging up anew closes every handler, and a closed one does not reopen a file of mode "w".
        for reference in list(vars(logging)["_handlerList"]):
            if handler := reference():
                patches.wrap(handler, "close", self._instead(do_nothing))
        quiet = contextlib.ExitStack()
        patches.on_undo(quiet.close)
        quiet.enter_context(no_warnings())
        # It would make Python forget which warnings it has shown.
        patches.wrap(warnings, "_filters_mutated", self._instead(do_nothing))

    def _mute_front_end(self, patches: Patches, session: Any) -> None:
        """What only shows something is dropped. Anything else, such as Colab's requests, would act."""
        opened: list[str] = []

        def send(_stream: Any, message: Any, content: Any = None, *_: Any, **__: Any) -> None:
            kind = message if isinstance(message, str) else message["header"]["msg_type"]
            if not _ONLY_SHOWN.fullmatch(kind):
                self._stop("it would have sent a request to the browser")
            if kind == "comm_open":
                opened.append((content or message["content"])["comm_id"])

        patches.wrap(session, "send", self._instead(send))
        patches.on_undo(_close_widgets, opened)

    def _mute_shell(self, patches: Patches, shell: Any) -> None:
        def stopping(reason: str) -> AnyCallable:
            return lambda *_, **__: self._stop(reason)

        for owner, name in (
            (shell.display_pub, "publish"),
            (shell.display_pub, "clear_output"),
            (shell, "set_next_input"),
        ):
            patches.wrap(owner, name, self._instead(do_nothing))
        patches.wrap(shell, "system", self._instead(self.skipped.append))
        for owner, name in ((builtins, "input"), (getpass, "getpass")):
            patches.wrap(owner, name, self._instead(stopping("it would have asked for input")))
        for name in ("run_cell_magic", "run_cell"):
            patches.set(shell, name, stopping("another cell magic runs its code"))

        def around_magic(original: AnyCallable) -> AnyCallable:
            # The depth lets the magic find the variables of the user's frame behind this one.
            return lambda name, line, **_: original(name, line, 2) if name in _REHEARSED_MAGICS else None

        patches.wrap(shell, "run_line_magic", around_magic)


def _close_widgets(identifiers: list[str]) -> None:
    """The front end never heard of them."""
    module = sys.modules.get("ipywidgets.widgets.widget")
    known = (getattr(module, "_instances", None) or module.Widget.widgets) if module and identifiers else {}
    for widget in filter(None, map(known.get, identifiers)):
        widget.close()


def mute_descriptors(patches: Patches) -> None:
    """TensorFlow's C++ logs, and tf.print outside a kernel, bypass Python's streams."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
            saved = os.dup(descriptor)
            patches.on_undo(_put_back, saved, descriptor)
            os.dup2(nowhere.fileno(), descriptor)


def _put_back(saved: int, descriptor: int) -> None:
    os.dup2(saved, descriptor)
    os.close(saved)


def _set_figures_aside(patches: Patches) -> None:
    """The real run's figures are still open, waiting for the end of the cell to be shown."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is None:
        return
    patches.set(sys.modules["matplotlib._pylab_helpers"].Gcf, "figs", collections.OrderedDict())
    patches.set(pyplot, "show", do_nothing)
    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
        to_draw, was_drawn = inline.show._to_draw, inline.show._draw_called
        patches.on_undo(lambda: vars(inline.show).update(_to_draw=to_draw, _draw_called=was_drawn))
        inline.show._to_draw = []
    patches.on_undo(lambda: pyplot.close("all"))
