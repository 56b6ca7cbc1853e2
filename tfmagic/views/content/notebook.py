"""The cells of a notebook, by time."""

from collections.abc import Sequence

from tfmagic.model.notebook import CellCost
from tfmagic.model.wording import counted, duration
from tfmagic.views.blocks import Table
from tfmagic.views.prose import one_line

_MOST_ROWS = 8


def cells_table(cells: Sequence[CellCost]) -> Table:
    whole = sum(cell.seconds for cell in cells) or 1.0
    shown = [cell for at, cell in enumerate(cells) if at < _MOST_ROWS or cell.saving_seconds]
    rows = [
        (
            f"{cell.place}  `{one_line(cell.first_line.replace('`', ''), 32)}`",
            duration(cell.seconds),
            f"{cell.seconds / whole:.0%}",
            one_line(cell.largest, 90),
            duration(cell.saving_seconds) + " (verified)" * cell.is_verified if cell.saving_seconds else "",
        )
        for cell in shown
    ]
    if rest := [cell.seconds for cell in cells if cell not in shown]:
        rows.append(
            (counted(len(rest), "other cell"), duration(sum(rest)), f"{sum(rest) / whole:.0%}", "", "")
        )
    return Table(("Cell", "Time", "Share", "Largest cost", "Can go"), tuple(rows)).without_empty_columns()
