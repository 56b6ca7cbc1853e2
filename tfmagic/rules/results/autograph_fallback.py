"""AutoGraph could not convert one of the user's functions."""

import ast
from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Fallback
from tfmagic.rules.engine.rule import Rule

# What AutoGraph converts.
_CONTROL_FLOW = (ast.If, ast.IfExp, ast.For, ast.While, ast.Match, ast.BoolOp, ast.Not, ast.Assert)


def _nodes(fallback: Fallback) -> list[ast.AST] | None:
    """None if its code is lost."""
    try:
        return list(ast.walk(ast.parse(fallback.source))) if fallback.source else None
    except SyntaxError:
        return None


def _advice(fallback: Fallback) -> str:
    name, reason = fallback.function, fallback.reason
    if "InaccessibleSourceCode" in reason:
        return (
            f"Define `{name}` in an ordinary cell or file. Its source is lost under `%%time` and in `exec`."
        )
    if "lambda" in name:
        return "Turn the lambda into a function with `def`, or put it on a line of its own."
    if "yield" in reason or "generator" in reason:
        return f"Have `{name}` return a list in place of using `yield`."
    if "else" in reason:
        return f"Replace the `else` of the loop in `{name}` with a flag."
    if any(isinstance(node, ast.Match) for node in _nodes(fallback) or ()):
        return f"Rewrite the `match` statement in `{name}` with `if` and `elif`."
    return (
        f"Rewrite `{name}` with plain `if`, `for` and `while`. If it never branches or loops on a tensor, "
        "decorate it with `@tf.autograph.experimental.do_not_convert`."
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    for fallback in evidence.real.fallbacks:
        nodes = _nodes(fallback)
        has_control_flow = nodes is None or any(isinstance(node, _CONTROL_FLOW) for node in nodes)
        yield RULE.finding(
            "warning" if has_control_flow else "note",
            fallback.site,
            cause=f"AutoGraph could not convert `{fallback.function}`",
            message=(
                f"AutoGraph could not convert `{fallback.function}` and traced it as it is, so an `if` or "
                f"loop on a tensor in it will fail. Its reason: {fallback.reason}"
            ),
            advice=_advice(fallback),
            function=fallback.function,
        )


RULE = Rule("autograph-fallback", check)
