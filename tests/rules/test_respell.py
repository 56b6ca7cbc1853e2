"""The respellings do what the case did."""

import pytest

from tests.support.respell import respellings

SETUP = "seen = []\ndef scale(value, factor):\n    return value * factor"
CELL = """
total = 0
for number in range(5):
    doubled = scale(number + 1, 2)
    total += doubled
report(total, len(seen))
"""
RESPELLED = respellings(SETUP, CELL)


def test_every_respelling_applies():
    assert len(RESPELLED) == 7


@pytest.mark.parametrize("how", RESPELLED)
def test_a_respelling_gives_the_same_result(how):
    reported = []

    exec("\n".join(RESPELLED[how]), {"report": lambda *values: reported.append(values)})

    assert reported == [(30, 0)]
