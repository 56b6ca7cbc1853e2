"""The form of a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding, Severity
from tfmagic.model.site import Site

# Below this, a cost that does not grow with the data is worth a note at most.
WARN_FROM_SECONDS = 1.0
# These say where the time or memory goes, and give way to a finding that says why.
GENERAL = ("slow-line", "small-batches", "costly-layer", "memory-growth")


@dataclass(frozen=True)
class Rule:
    code: str
    check: Callable[[Evidence], Iterable[Finding]]
    meaning: str
    before: str
    """A cell that draws the finding under %%tfcompare, with np, tf and keras imported. The tests run it."""
    after: str
    """The same cell with the advice followed. The tests run it too."""
    limits: str
    explains: tuple[str, ...] = ()
    """Codes that are only symptoms when this rule warns: they are dropped for the same function."""
    about_the_run: bool = False
    """As a symptom, it is dropped whichever function the root cause is in."""
    paid_once: bool = False
    """Its cost is in building graphs, which a second run of the cell finds built."""
    needs: str = ""
    """What the examples need that an ordinary machine lacks. Tests of their own then stand in for them."""

    def finding(
        self,
        severity: Severity,
        site: Site | None,
        *,
        cause: str,
        message: str,
        advice: str,
        seconds_lost: float | None = None,
        function: str | None = None,
        argument: str | None = None,
        estimated: bool = False,
    ) -> Finding:
        found = Finding(
            self.code,
            severity,
            message,
            advice,
            seconds_lost,
            function,
            argument,
            cause=cause,
            estimated=estimated,
        )
        if site is None:
            return found
        return replace(found, line=site.line, source=site.source, place=site.place, file=site.file)


def by_cost(seconds_lost: float) -> Severity:
    return "warning" if seconds_lost >= WARN_FROM_SECONDS else "note"
