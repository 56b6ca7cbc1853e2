"""The same arguments are traced again because of where the function is called."""

from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import FunctionFacts, Retracing
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.tracing import retracing


def _explain(facts: FunctionFacts, _cause: Retracing) -> tuple[str, str]:
    return (
        f"The arguments of `{facts.name}` stay the same, but each call is in a new graph or strategy",
        f"Create the `tf.Graph` or strategy once, outside the loop that calls `{facts.name}`.",
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    return retracing.retracing_findings(RULE, evidence, "context", _explain)


RULE = Rule("varying-context", check, explains=retracing.SYMPTOMS)
