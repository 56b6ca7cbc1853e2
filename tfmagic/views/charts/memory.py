"""Memory along the steps."""

from tfmagic.model.account import Memory
from tfmagic.views.charts.figure import Figure
from tfmagic.views.palette import ACCENT, PART_COLOURS
from tfmagic.views.thinning import evenly

MOST_POINTS = 64


def memory_curves(memory: Memory) -> Figure:
    """Against time where the run has too few steps to tell the samples apart."""
    samples = evenly(memory.samples, MOST_POINTS)
    by_step = len({each.step for each in samples}) > 2
    curves = {
        "main memory (RAM)": (ACCENT, [each.host_bytes for each in samples]),
        "GPU": (
            PART_COLOURS["execute"],
            [each.device_bytes for each in samples if each.device_bytes is not None],
        ),
    }
    places = [each.step if by_step else round(each.at, 3) for each in samples]
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            # A device is read only from the moment that TensorFlow has started it.
            "x": places[-len(used) :],
            "y": [round(each / 1e6, 1) for each in used],
            "line": {"color": colour, "width": 2.5},
        }
        for name, (colour, used) in curves.items()
        if used
    ]
    return {
        "title": "Memory in use",
        "data": lines,
        "layout": {
            "hovermode": "x unified",
            "xaxis": {"title": {"text": "step" if by_step else "seconds"}},
            # From zero, so that noise does not look like growth.
            "yaxis": {"ticksuffix": " MB", "rangemode": "tozero", "tickformat": ",.0f"},
        },
    }
