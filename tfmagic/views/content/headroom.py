"""The distance to the machine's limit: for each layer, and with the settings that were tried."""

from tfmagic.model.headroom import Headroom
from tfmagic.views.blocks import Block, Drawing, Table, Words


def settings(room: Headroom | None) -> Table:
    rows = []
    for each in room.settings if room else ():
        speeds = each.examples_per_second, each.examples_per_second_before
        gain = f"{each.speedup:.2f}× the speed" if each.speedup else "it failed, or `--budget` ran out"
        rows.append((each.title, *(f"{speed:,.0f}" if speed else "" for speed in speeds), gain))
    return Table(("Setting tried", "Examples a second", "Without it", "Outcome"), tuple(rows))


def chart(room: Headroom | None) -> list[Block]:
    return [Drawing("limits", room), Words([room.gpu_bound])] if room and room.parts else []
