"""Puts reports in front of the user, in the way that suits the front end.

Jinja and ipywidgets are imported on first use, so that loading the extension stays quick.
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfmagic.model.account import Memory
from tfmagic.model.devices import Devices
from tfmagic.model.finding import Finding
from tfmagic.model.report import Report
from tfmagic.views.blocks import Block, Words
from tfmagic.views.content import devices, memory
from tfmagic.views.front_end import detect_front_end
from tfmagic.views.outline import SAVING_HINT, notice_outline, outline
from tfmagic.views.output import write_text
from tfmagic.views.text import as_text

if TYPE_CHECKING:
    from tfmagic.views.live import LiveLines, LivePanel


class Presenter:
    """Shows one cell's run: `start`, any number of `update`s, then `finish` or `close`."""

    def __init__(self, shell: Any, *, static: bool, embed_plotly: bool) -> None:
        self._shell = shell
        self._embed_plotly = embed_plotly
        front_end = detect_front_end(shell)
        self._in_terminal = front_end == "terminal"
        self._medium = "static" if static else "notebook" if front_end == "interactive" else "batch"
        self._display: LivePanel | LiveLines | None = None

    @property
    def live(self) -> bool:
        """Whether updates go anywhere."""
        return self._in_terminal or self._medium == "notebook"

    def start(self) -> None:
        if self.live and self._display is None:
            from tfmagic.views.live import LiveLines, LivePanel

            self._display = LiveLines(sys.stdout) if self._in_terminal else LivePanel(self._shell)

    def update(self, report: Report) -> None:
        if display := self._display:
            display.update(report)

    def close(self) -> None:
        display, self._display = self._display, None
        if display:
            display.close()

    def finish(self, report: Report) -> None:
        self.close()
        blocks = outline(report)
        if self._in_terminal:
            blocks.append(Words([SAVING_HINT]))
        _show(self._shell, blocks, "report", medium=self._medium, embed_plotly=self._embed_plotly)


def show_notice(shell: Any, findings: Sequence[Finding]) -> None:
    if findings:
        _show(shell, notice_outline(findings), "notice", "tfmagic ")


def show_devices(shell: Any, state: Devices, used: Memory | None = None) -> None:
    _show(shell, [*devices.outline(state), *(memory.at_present(used) if used else ())], "devices")


def _show(shell: Any, blocks: Sequence[Block], name: str, prefix: str = "", **options: Any) -> None:
    text = prefix + as_text(blocks)
    if detect_front_end(shell) == "terminal":
        write_text(sys.stdout, text)
        return
    from tfmagic.views.html import as_html

    sys.stdout.flush()
    shell.display_pub.publish({"text/html": as_html(blocks, name, **options), "text/plain": text})
