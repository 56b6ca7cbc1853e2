"""Reads what a function is being traced for, and what it was traced for before, on each version."""

from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from tfmagic.probe.core.internals import function_class, module
from tfmagic.probe.source import signatures
from tfmagic.probe.source.locator import foreign_frames
from tfmagic.probe.source.signatures import Signature


class TraceRequest(NamedTuple):
    function: Any
    """The tf.function; None for one of TensorFlow's bare graph builders."""
    python_function: Any
    name: str
    signature: Signature


def read_trace_request(args: tuple[Any, ...], frame: FrameType | None) -> TraceRequest:
    """Make sense of the arguments of the trace point, which was called from `frame`."""
    if len(args) == 4:
        function_type, _, _, options = args
        owners = (each for each in _functions_above(frame) if each._function_cache is options.function_cache)
        return TraceRequest(
            next(owners, None), options.python_function, options.name, _typed_signature(function_type)
        )
    compiler, positional, keywords = args
    owners = (each for each in _functions_above(frame) if compiler in (each._stateful_fn, each._stateless_fn))
    if compiler.input_signature is not None:
        positional, keywords = compiler.input_signature, {}
    key, _ = module("eager.function_context").make_cache_key((tuple(positional), keywords))
    return TraceRequest(
        next(owners, None), compiler._python_function, compiler._name, _keyed_signature(compiler, key)
    )


def cached_signatures(function: Any) -> list[Signature]:
    """The latest signatures that a function was traced for before it was watched."""
    if hasattr(function, "_function_cache"):
        return [_typed_signature(each.function_type) for each in list(function._function_cache.values())[-8:]]
    compilers = [each for each in (function._stateful_fn, function._stateless_fn) if each is not None]
    keys = [(compiler, key) for compiler in compilers for key in compiler._function_cache._primary]
    return [_keyed_signature(compiler, key) for compiler, key in keys[-8:]]


def signature_of(concrete: Any) -> Signature:
    """Empty in TensorFlow 2.10, whose graphs do not know what they were traced for."""
    return _typed_signature(concrete.function_type) if hasattr(concrete, "function_type") else {}


def _functions_above(frame: FrameType | None) -> Iterator[Any]:
    kind = function_class()
    for each in foreign_frames(frame, 9):
        if each.f_code.co_varnames[:1] == ("self",) and "tensorflow" in each.f_code.co_filename:
            candidate = each.f_locals.get("self")
            if isinstance(candidate, kind):
                yield candidate


def _typed_signature(function_type: Any) -> Signature:
    parameters = list(function_type.parameters.values())
    by_position = [each for each in parameters if each.kind == each.POSITIONAL_ONLY]
    grouped = signatures.with_starred_grouped(
        [each.name for each in by_position], [each.type_constraint for each in by_position]
    )
    return signatures.flatten(
        [*grouped, *((each.name, each.type_constraint) for each in parameters[len(by_position) :])]
    )


def _keyed_signature(compiler: Any, key: Any) -> Signature:
    """TensorFlow 2.10 keys its cache by position, so the names have to be put back."""
    positional, keywords = key.args_signature.components
    spec = compiler._function_spec
    extra = positional.components[len(spec.arg_names) :]
    starred = [(spec.vararg_name, signatures.Tuple(tuple(extra)))] if extra else []
    return signatures.flatten(
        [*zip(spec.arg_names, positional.components, strict=False), *starred, *keywords.mapping.items()]
    )
