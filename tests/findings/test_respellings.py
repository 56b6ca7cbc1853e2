"""A fault is the same fault in other words.

To measure that on files of cases: `TFMAGIC_RESPELL='folder/*.py' pytest tests/findings/test_respellings.py`.
"""

import glob
import os
from pathlib import Path

import pytest

from tests.support.notebook import alarms
from tests.support.respell import read_case, respellings

pytestmark = pytest.mark.one_stack

OWN_CASES = {
    "a Python argument": (
        "@tf.function\ndef scale(x, rate):\n    return x * rate",
        "for epoch in range(6):\n    scaled = scale(tf.ones(4), 0.9**epoch)",
    )
}
PATTERNS = os.environ.get("TFMAGIC_RESPELL", "").split()
FILES = [Path(file) for pattern in PATTERNS for file in sorted(glob.glob(pattern))]
CASES = {file.stem: read_case(file.read_text()) for file in FILES} or OWN_CASES
SPELLINGS = {
    (name, how): spelling
    for name, case in CASES.items()
    for how, spelling in {"as written": case, **respellings(*case)}.items()
}
LEADING = {}


@pytest.mark.parametrize(("name", "how"), list(SPELLINGS))
def test_the_leading_finding_stays(notebook, name, how):
    setup, cell = SPELLINGS[name, how]
    notebook.run(setup or "pass")

    report = notebook.compare(cell, "--budget 3")

    leading = alarms(report)[:1]
    assert leading and leading == LEADING.setdefault(name, leading), f"{report.verdict} {report.skipped}"
