"""Which rewrites answer which finding. They, and LibCST with them, are imported only when asked for."""

import dataclasses
import importlib
from collections.abc import Iterator, Sequence

from tfmagic.fixes.common.candidate import Candidate
from tfmagic.fixes.common.claim import Claim
from tfmagic.model.evidence import Evidence, Source
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_STAGES = ("drop_first", "tensor_slices", "cache_stage", "cache_loader", "batch_first")
_OVERLAPPING = ("loader_workers", "prefetch")
_PIPELINE = (*_STAGES, *_OVERLAPPING)
_LESS_PYTHON = ("hoist_invariant", "keep_on_self", "lookup_table", "cheaper_idiom")
_LINE = (
    "join_once",
    "hoist_invariant",
    "keep_on_self",
    "batched_call",
    "whole_batch",
    "vectorize_loop",
    "lookup_table",
    "cheaper_idiom",
)
_GRAPH = ("whole_batch", "vectorize_loop", "cheaper_idiom", "xla_on")
# The modules of the fixes package, the preferred one first. Each has a function `candidates`,
# and may have a `CLAIM`.
REWRITES: dict[str, tuple[str, ...]] = {
    "python-argument": ("tensor_argument", "input_signature"),
    "varying-shape": ("input_signature", "reduce_retracing"),
    "varying-dtype": ("cast_argument",),
    "varying-structure": ("stack_argument",),
    "function-recreated": ("hoist_function", "hoist_statement", "add_tf_function"),
    "xla-recompile": ("xla_off",),
    "unrolled-loop": ("vectorize_loop", "tf_range", "unroll_off"),
    "large-constant": ("tensor_constant",),
    "running-eagerly": (
        "eager_switch_off",
        "whole_batch",
        "vectorize_loop",
        "extract_step",
        "add_tf_function",
        "graph_part",
        "model_as_graph",
        "batched_call",
    ),
    "predict-in-loop": ("on_batch", "direct_call", "batched_call"),
    "memory-growth": ("release_models", "copy_slice"),
    "trace-only-side-effect": ("tf_print",),
    "frozen-value": ("tf_random",),
    "graph-only-error": ("tensorflow_ops",),
}
# These findings are about a cost that a rewrite may lower without ending it, and their rewrites add up.
COSTS = {
    "input-bound": (*_STAGES, *_LESS_PYTHON, *_OVERLAPPING),
    "repeated-input-work": ("hoist_invariant", *_PIPELINE),
    "per-element-work": ("batch_first", "cache_stage", "prefetch", "cheaper_idiom"),
    "slow-callback": ("on_batch", "larger_batches", *_LINE),
    "slow-validation": ("one_validation_pass", "larger_batches"),
    "small-batches": ("larger_batches", "steps_per_execution"),
    "loop-over-batch": ("whole_batch", "vectorize_loop", "cheaper_idiom"),
    "costly-layer": ("vectorize_loop", "cheaper_idiom"),
    "frozen-base": ("features_once",),
    "model-remade": ("hoist_invariant", "keep_on_self", "hoist_statement"),
    "growing-graph": ("hoist_invariant",),
    "slow-line": _LINE,
    "python-bound": ("on_batch", "larger_batches", *_LINE),
    # What `openings` finds.
    "large-input": _PIPELINE,
    "large-keras": ("on_batch", "larger_batches", "steps_per_execution", *_GRAPH),
    "large-function": _GRAPH,
    "large-line": _LINE,
}
REWRITES |= COSTS
OPTIONS = {
    **dict.fromkeys(
        ("small-batches", "slow-validation", "slow-callback", "repeated-input-work"), ("training_options",)
    ),
    "xla-recompile": ("padding",),
    "large-keras": ("mixed_precision",),
}


def has_rewrite(finding: Finding) -> bool:
    return finding.is_alarm and finding.code in REWRITES


def is_a_cost(finding: Finding) -> bool:
    return finding.code in COSTS


def proposals(finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    """For each rewrite, its candidates: the likeliest first, and then those to fall back on."""
    is_wanted = has_rewrite(finding) or finding.code.startswith("large-")
    return _candidates(REWRITES[finding.code] if is_wanted else (), finding, evidence)


def options(finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    """The same for the rewrites that change the training."""
    return _candidates(OPTIONS.get(finding.code, ()), finding, evidence)


def _candidates(names: Sequence[str], finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    if not names or not evidence.sources:
        return
    from tfmagic.fixes.common.cells import Cells

    cells = Cells(evidence.sources)
    if not cells.current.is_python:
        return
    seen = {cells.current.source.text.strip()}

    def fresh(candidates: Iterator[Candidate], claim: Claim) -> Iterator[Candidate]:
        for candidate in candidates:
            if candidate.cell.strip() not in seen:
                seen.add(candidate.cell.strip())
                yield dataclasses.replace(candidate, claim=claim) if candidate.claim == Claim() else candidate

    for name in names:
        rewrite = importlib.import_module(f"tfmagic.fixes.{name}")
        yield fresh(rewrite.candidates(finding, evidence.real, cells), getattr(rewrite, "CLAIM", Claim()))


def with_step_extracted(recording: Recording, sources: Sequence[Source]) -> str | None:
    """The cell with a step that stands directly in its loop as a tf.function, if it can be made one."""
    if recording.inline_step is None and (recording.eager.hot_model is None or recording.eager.hot_functions):
        return None
    from tfmagic.fixes.common.cells import Cells
    from tfmagic.fixes.extract_step import extracted
    from tfmagic.fixes.model_as_graph import wrapped

    if not (cells := Cells(sources)).current.is_python:
        return None
    found = extracted(recording, cells) if recording.inline_step else wrapped(recording, cells)
    return found.cell if found else None
