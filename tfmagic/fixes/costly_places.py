"""The large places of an account that draw no warning, and where a rewrite may still gain."""

from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.model.site import Site

_SHARE, _FEWEST_SECONDS = 0.1, 0.1


def costly_places(recording: Recording) -> list[Finding]:
    """The largest first. These are leads for the search, and are never shown."""
    run = recording.run
    found = [_lead("input", each.site, each.seconds) for each in recording.pipelines]
    found += [
        _lead("keras", use.site, max(use.step_seconds, use.overhead_seconds)) for use in recording.keras
    ]
    found += [
        _lead("function", each.call_site, each.stats.seconds - each.preparing_seconds, each.name)
        for each in recording.functions
        if each.origin == "user"
    ]
    found += [
        _lead("line", Site("", node.line, node.source, node.place or ""), node.seconds)
        for node in (run.account.walk() if run.account else ())
        if node.kind == "line" and node.line and node.source
    ]
    least = max(_FEWEST_SECONDS, _SHARE * run.seconds)
    return sorted(
        (each for each in found if (each.seconds_lost or 0) >= least),
        key=lambda each: -(each.seconds_lost or 0),
    )


def _lead(kind: str, site: Site | None, seconds: float, function: str | None = None) -> Finding:
    where = (site.line, site.source, site.place, site.file) if site else ()
    # The source stands as the argument, so that leads on two lines are not taken for one.
    return Finding(f"large-{kind}", "note", "", "", seconds, function, site.source if site else None, *where)
