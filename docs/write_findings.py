"""Writes findings.md from the rules. Run it with `make docs`."""

import difflib
from pathlib import Path

from tfmagic.rules import all_rules
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.engine.worth import HOW_COSTS_ARE_WEIGHED
from tfmagic.rules.tracing import retracing

_INTRODUCTION = """\
# Findings

<!-- Generated from tfmagic/rules/ by `make docs`. -->

An **error** means wrong results or a crash. A **warning** is a cost that matters or keeps growing.
A **note** is worth knowing. The root cause comes first, and its symptoms are left out.
To silence a code, run `%config TFMagics.silence = ["no-accelerator"]`.

Each example is a slow cell with its cure: take out the lines with `-`, and put in those with `+`.
They assume `import numpy as np, tensorflow as tf, keras`.
"""
_THRESHOLDS = f"""\
## When tfmagic warns

**A cost in time.** {HOW_COSTS_ARE_WEIGHED}

**Retracing.** {retracing.LIMITS}

Any other threshold stands under its finding's Limits.
"""
_RETRACING = (
    "python-argument varying-shape varying-dtype varying-structure object-argument varying-context "
    "function-recreated"
)
_SYMPTOMS = {
    "My GPU is idle": (
        "accelerator-unused no-accelerator device-fallback input-bound repeated-input-work "
        "per-element-work python-bound small-batches host-sync"
    ),
    "The first epoch or call is slow": "unrolled-loop large-constant xla-recompile varying-shape",
    "Every step is slow": (
        "running-eagerly costly-layer loop-over-batch accidental-broadcast dense-gradient frozen-base "
        "mostly-padding one-hot-labels python-callback graph-not-worth-it"
    ),
    "It pauses between epochs": "slow-validation slow-callback short-epochs iterator-stall",
    "Predicting is slow": "predict-in-loop small-batches model-remade",
    "TensorFlow warns about retracing": _RETRACING,
    "It gets slower and slower, or memory grows": (
        "memory-growth growing-graph growing-input function-recreated"
    ),
    "Memory runs out, or the kernel dies": "out-of-memory large-buffer",
    "Results are wrong or never change": (
        "frozen-value trace-only-side-effect modes-disagree accidental-broadcast early-print"
    ),
    "It fails under `@tf.function`": "graph-only-error autograph-fallback",
    "Something else takes the time": "slow-line straggler",
}


def _index() -> str:
    codes = {rule.code for rule in all_rules()}
    if unlisted := codes - set(" ".join(_SYMPTOMS.values()).split()):
        raise ValueError(f"List these under a symptom: {sorted(unlisted)}")
    rows = (
        f"| {symptom} | {', '.join(f'[{code}](#{code})' for code in listed.split() if code in codes)} |\n"
        for symptom, listed in _SYMPTOMS.items()
    )
    return "| What you notice | Findings |\n|---|---|\n" + "".join(rows)


def _example(rule: Rule) -> str:
    before, after = rule.before.strip().splitlines(), rule.after.strip().splitlines()
    lines = [*difflib.unified_diff(before, after, n=len(before), lineterm="")][3:]
    return "\n".join(f"{line[0]} {line[1:]}".rstrip() for line in lines)


def _section(rule: Rule) -> str:
    needs = f" The example needs {rule.needs}." if rule.needs else ""
    limits = rule.limits.replace(retracing.LIMITS, "").strip()
    text = f"## {rule.code}\n\n{rule.meaning}{needs}\n\n```diff\n{_example(rule)}\n```\n"
    return f"{text}\nLimits: {limits}\n" if limits else text


def findings_page() -> str:
    return "\n".join([_INTRODUCTION, _index(), _THRESHOLDS, *map(_section, all_rules())])


if __name__ == "__main__":
    Path(__file__).with_name("findings.md").write_text(findings_page(), encoding="utf-8")
