"""A new Python object or function is passed on every call."""

import functools
import re
from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import FunctionFacts, Retracing
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.tracing import retracing


def _explain(written: str, facts: FunctionFacts, cause: Retracing) -> tuple[str, str]:
    argument = retracing.argument_type(facts, cause.path)
    type_name = (argument and argument.type_name) or "object"
    is_function = type_name in ("function", "partial", "method")
    if is_function:
        advice = (
            f"Pass the same function as `{cause.path}` every time, and hand it the changing data as a "
            "tensor argument."
        )
    elif argument and argument.is_metric:
        advice = f"Make the `{type_name}` once, and call its `reset_state()` in place of making a new one."
    elif not re.search(rf"\b{re.escape(type_name)}\b", written):
        # A library's own class, whose name would tell the user nothing.
        type_name, advice = "", f"Pass the tensors that `{cause.path}` holds or gives, and not the object."
    else:
        advice = (
            f"Pass the tensors in `{cause.path}` themselves, or make `{type_name}` a `typing.NamedTuple` of "
            "tensors, which TensorFlow looks inside."
        )
    what = "function" if is_function else f"`{type_name}`" if type_name else "object"
    return f"`{cause.path}` is a different {what} each time, and each one builds a new graph", advice


def check(evidence: Evidence) -> Iterator[Finding]:
    written = "\n".join(each.text for each in evidence.sources)
    return retracing.retracing_findings(RULE, evidence, "object", functools.partial(_explain, written))


RULE = Rule("object-argument", check, explains=retracing.SYMPTOMS, paid_once=True)
