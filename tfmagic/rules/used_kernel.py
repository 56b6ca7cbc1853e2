"""Finds what a run was spared because an earlier run of the same code had built its graphs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.model.wording import duration
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.engine.worth import weighed

EARLIER_RUN = "this run was quick only because an earlier one had built its graphs"


def paid_by_earlier_runs(evidence: Evidence, rules: Iterable[Rule]) -> Iterator[Finding]:
    """From the cold rehearsal; without one, from the signatures of the graphs that were used."""
    cold = evidence.cold or _as_if_cold(evidence.real)
    for rule in (each for each in rules if each.paid_once and cold.functions):
        for finding in (found for found in weighed(rule.check(Evidence(cold)), cold) if found.is_alarm):
            yield replace(
                finding,
                cause=f"{EARLIER_RUN}: in a fresh kernel{_total(evidence.cold)} {_as_future(finding.cause)}",
                message=f"{finding.message} {_cost(evidence, finding)}",
                # This run lost nothing by it.
                seconds_lost=None,
            )


def _as_if_cold(real: Recording) -> Recording:
    return Recording(
        real.run, tuple(each.as_if_cold for each in real.functions if each.as_if_cold), real.keras
    )


def _total(cold: Recording | None) -> str:
    if cold is None:
        return ","
    if cold.run.complete or cold.run.projected_seconds is None:
        return f" it takes {'' if cold.run.complete else 'over '}{duration(cold.run.seconds)}, because"
    return f" it takes a projected {duration(cold.run.projected_seconds)}, because"


def _as_future(cause: str) -> str:
    return cause.replace(" was ", " is ", 1).replace("XLA compiled", "XLA compiles")


def _cost(evidence: Evidence, finding: Finding) -> str:
    if evidence.cold is None or finding.seconds_lost is None:
        return "An earlier run paid for that, and a fresh kernel pays again. `%%tfcompare` measures how much."
    return (
        "An earlier run paid for that. Rehearsed without its graphs, as in a fresh kernel, it cost "
        f"{'' if evidence.cold.run.complete else 'at least '}{duration(finding.seconds_lost)}."
    )
