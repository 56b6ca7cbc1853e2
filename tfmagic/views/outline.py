"""What a report says, and in which order. A new section is written here, once, for every format."""

from collections.abc import Sequence

from tfmagic.model.finding import Finding
from tfmagic.model.masking import masked
from tfmagic.model.report import Report
from tfmagic.views.blocks import Aside, Block, Drawing, Folded, Heading, Words
from tfmagic.views.content import (
    account,
    comparisons,
    devices,
    difference,
    findings,
    fix,
    functions,
    memory,
    notebook,
    runs,
    workers,
)
from tfmagic.views.prose import labelled, one_line

SAVING_HINT = (
    'To save or share this report: `import tfmagic; tfmagic.save(tfmagic.last_report(), "report.html")`'
)


def outline(report: Report) -> list[Block]:
    """One verdict, one line and one cure come first. What formats can fold away follows."""
    report = masked(report)
    return [
        Words([report.verdict], "verdict"),
        notebook.cells_table(report.cells),
        *([difference.card(report.difference)] if report.difference else []),
        *(findings.card(finding, report) for finding in report.findings[:1]),
        *findings.others(report),
        Words([] if report.fix else [findings.fix_hint(report.findings)]),
        *(fix.cards(report.fix) if report.fix else []),
        *_places(report),
        _splits(report),
        runs.timing_table(report),
        Words(comparisons.sentences(report) + runs.remarks(report) + list(report.notices)),
        Drawing("explorer", report, _details(report)),
        Words([devices.untold_headline(report)], "quiet"),
        Aside([Words([one_line(labelled(*report.versions, report.machine), 300)], "quiet")]),
    ]


def _places(report: Report) -> list[Block]:
    if report.workers:
        return [workers.steps_table(report.workers), workers.places_table(report.workers)]
    return [account.table(report)]


def _splits(report: Report) -> Block:
    """Beside an account they come second, unless there are modes to compare."""
    table = runs.split_table(report)
    if len(report.runs) == 1 and report.runs[0].account and table.rows:
        return Folded(f"{runs.SPLIT_TITLE}, over all lines", [Drawing("splits", ("", report.runs), [table])])
    return Drawing("splits", (runs.SPLIT_TITLE, report.runs), [table])


def _details(report: Report) -> list[Block]:
    """The explorer's main figures, for the formats that have none."""
    if not report.runs:
        return []
    asides = runs.slowest_steps(report.runs[0])
    if report.runs[0].memory:
        asides.append(Words(memory.sentences(report.runs[0].memory)))
    if report.devices:
        asides += [Heading("Devices"), *devices.outline(report.devices)[1:]]
    return [functions.counts_table(report.runs[0]), Aside(asides)]


def notice_outline(found: Sequence[Finding]) -> list[Block]:
    """The compact notice of %tfwatch."""
    found = masked(found)
    shown, hints = findings.shown(found), [findings.left_out(found), findings.fix_hint(found)]
    briefs = [findings.card(finding, brief=True, with_source=True) for finding in shown]
    ending = Words([" ".join(filter(None, ["From `%tfwatch`.", *hints]))], "quiet")
    return [Drawing("notice", [*briefs, ending], [*map(findings.card, shown), Words(hints)])]
