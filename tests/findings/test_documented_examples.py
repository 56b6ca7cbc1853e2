"""The advice works: each rule's "before" draws its finding, and its "after" does not.

Examples that have to be slow are replayed, in tests/rules/test_replays.py, and run here only to be recorded.
"""

import os
from pathlib import Path

import pytest

from docs.write_findings import findings_page
from tests.rules.examples import REPLAYED, SOLE_TEST_OF_AN_INSTRUMENT, notable
from tests.support.notebook import alarms
from tests.support.replay import keep_evidence, record
from tfmagic import rules

pytestmark = pytest.mark.one_stack

IS_RECORDING = bool(os.environ.get("TFMAGIC_RECORD"))


def live(*also):
    runnable = (rule for rule in rules.all_rules() if not rule.needs)
    chosen = [rule for rule in runnable if IS_RECORDING or rule.code not in REPLAYED or rule.code in also]
    return pytest.mark.parametrize("rule", chosen, ids=lambda rule: rule.code)


@pytest.fixture
def run_example(notebook, monkeypatch):
    seen = keep_evidence(monkeypatch)

    def run(rule, which, **expected):
        report = notebook.compare(getattr(rule, which), "--budget 3", **expected)
        if IS_RECORDING and rule.code in REPLAYED:
            record(f"{rule.code}.{which}", seen[-1], getattr(rule, which))
        return report

    return run


@live(*SOLE_TEST_OF_AN_INSTRUMENT)
def test_before_draws_the_finding_first(run_example, rule):
    report = run_example(rule, "before", raises=rule.code == "graph-only-error")

    assert notable(report.findings)[:1] == [rule.code]


@live()
def test_after_is_free_of_it(run_example, rule):
    report = run_example(rule, "after")

    assert rule.code not in notable(report.findings)
    assert alarms(report) == []


def test_the_findings_page_is_up_to_date():
    page = Path(__file__).parents[2] / "docs" / "findings.md"

    assert page.read_text(encoding="utf-8") == findings_page(), "run `make docs`"
