"""Which rewrites answer which finding. They, and LibCST with them, are imported only when asked for."""

import dataclasses
import importlib
from collections.abc import Iterator, Sequence

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.model.evidence import Evidence, Source
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_STAGES = (
    "input.drop_first",
    "input.tensor_slices",
    "input.cache_stage",
    "input.cache_loader",
    "input.batch_first",
)
_OVERLAPPING = ("input.loader_workers", "input.prefetch")
_PIPELINE = (*_STAGES, *_OVERLAPPING)
_LESS_PYTHON = (
    "python.hoist_invariant",
    "python.keep_on_self",
    "python.lookup_table",
    "compute.cheaper_idiom",
)
_LINE = (
    "python.join_once",
    "python.hoist_invariant",
    "python.keep_on_self",
    "keras.batched_call",
    "compute.whole_batch",
    "compute.vectorize_loop",
    "python.lookup_table",
    "compute.cheaper_idiom",
)
_GRAPH = ("compute.whole_batch", "compute.vectorize_loop", "compute.cheaper_idiom", "compute.xla_on")
# The modules of the fixes package, the preferred one first. Each has a function `candidates`,
# and may have a `CLAIM`.
REWRITES: dict[str, tuple[str, ...]] = {
    "python-argument": ("tracing.tensor_argument", "tracing.input_signature"),
    "varying-shape": ("tracing.input_signature", "tracing.reduce_retracing"),
    "varying-dtype": ("tracing.cast_argument",),
    "varying-structure": ("tracing.stack_argument",),
    "function-recreated": ("tracing.hoist_function", "tracing.hoist_statement", "compute.add_tf_function"),
    "xla-recompile": ("tracing.xla_off",),
    "unrolled-loop": ("compute.vectorize_loop", "tracing.tf_range", "tracing.unroll_off"),
    "large-constant": ("tracing.tensor_constant",),
    "running-eagerly": (
        "compute.eager_switch_off",
        "compute.whole_batch",
        "compute.vectorize_loop",
        "compute.extract_step",
        "compute.add_tf_function",
        "compute.graph_part",
        "compute.model_as_graph",
        "keras.batched_call",
    ),
    "predict-in-loop": ("keras.on_batch", "keras.direct_call", "keras.batched_call"),
    "memory-growth": ("memory.release_models", "memory.copy_slice"),
    "trace-only-side-effect": ("results.tf_print",),
    "frozen-value": ("results.tf_random",),
    "graph-only-error": ("results.tensorflow_ops",),
}
# These findings are about a cost that a rewrite may lower without ending it, and their rewrites add up.
COSTS = {
    "input-bound": (*_STAGES, *_LESS_PYTHON, *_OVERLAPPING),
    "repeated-input-work": ("python.hoist_invariant", *_PIPELINE),
    "per-element-work": ("input.batch_first", "input.cache_stage", "input.prefetch", "compute.cheaper_idiom"),
    "slow-callback": ("keras.on_batch", "keras.larger_batches", *_LINE),
    "slow-validation": ("keras.one_validation_pass", "keras.larger_batches"),
    "small-batches": ("keras.larger_batches", "keras.steps_per_execution"),
    "loop-over-batch": ("compute.whole_batch", "compute.vectorize_loop", "compute.cheaper_idiom"),
    "costly-layer": ("compute.vectorize_loop", "compute.cheaper_idiom"),
    "frozen-base": ("keras.features_once",),
    "model-remade": ("python.hoist_invariant", "python.keep_on_self", "tracing.hoist_statement"),
    "growing-graph": ("python.hoist_invariant",),
    "slow-line": _LINE,
    "python-bound": ("keras.on_batch", "keras.larger_batches", *_LINE),
    # What `costly_places` finds.
    "large-input": _PIPELINE,
    "large-keras": ("keras.on_batch", "keras.larger_batches", "keras.steps_per_execution", *_GRAPH),
    "large-function": _GRAPH,
    "large-line": _LINE,
}
REWRITES |= COSTS
OPTIONS = {
    **dict.fromkeys(
        ("small-batches", "slow-validation", "slow-callback", "repeated-input-work"),
        ("options.training_options",),
    ),
    "xla-recompile": ("options.padding",),
    "large-keras": ("options.mixed_precision",),
}


def has_rewrite(finding: Finding) -> bool:
    return finding.is_alarm and finding.code in REWRITES


def is_a_cost(finding: Finding) -> bool:
    return finding.code in COSTS


def proposals(finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    """For each rewrite, its candidates: the likeliest first, and then those to fall back on."""
    is_wanted = has_rewrite(finding) or finding.code.startswith("large-")
    return _candidates(REWRITES[finding.code] if is_wanted else (), finding, evidence)


def option_proposals(finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    """The same for the rewrites that change the training."""
    return _candidates(OPTIONS.get(finding.code, ()), finding, evidence)


def _candidates(names: Sequence[str], finding: Finding, evidence: Evidence) -> Iterator[Iterator[Candidate]]:
    if not names or not evidence.sources:
        return
    from tfmagic.fixes.editing.cells import Cells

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
    from tfmagic.fixes.compute.extract_step import extracted
    from tfmagic.fixes.compute.model_as_graph import wrapped
    from tfmagic.fixes.editing.cells import Cells

    if not (cells := Cells(sources)).current.is_python:
        return None
    found = extracted(recording, cells) if recording.inline_step else wrapped(recording, cells)
    return found.cell if found else None
