"""The verdict where no rule warns: all is well only if the time went into the model's own computing."""

from tfmagic.model.account import Node
from tfmagic.model.places import Place
from tfmagic.model.recording import Recording
from tfmagic.model.runs import preparing_seconds
from tfmagic.model.wording import duration
from tfmagic.rules.engine.costs import (
    MODEL_LIBRARIES,
    main_path,
    runs_tiny_ops,
    seconds_starting_ops,
    working_seconds,
)

# In a shorter run, whatever is largest is too small to matter.
_SHORT_SECONDS = 0.5
_MOST = 0.5
_TOO_FINE, _PREPARING = ("op", "direction", "other"), ("trace", "optimize", "compile")


def clean_bill(real: Recording, figures: str, *, is_compared: bool) -> str:
    """`is_compared` tells whether a rehearsal has measured what the other mode would gain."""
    run, working = real.run, working_seconds(real)
    if working < _SHORT_SECONDS or run.account is None:
        return f"nothing to fix: {figures}"
    preparing = preparing_seconds(run.split)
    if preparing >= _MOST * working:
        return _mostly_preparing(real, preparing, figures)
    most, of_all = _MOST * (working - preparing), f"of {duration(run.seconds)} went into"
    if (unseen := _undivided_seconds(real)) >= most:
        graph = next((graph for graph in real.graphs if not graph.ops), None)
        what = f"the graph of `{graph.function}`" if graph else "graphs"
        return f"no known fault, but {duration(unseen)} {of_all} {what}, which tfmagic could not look into"
    if not is_compared and (starting := seconds_starting_ops(real)) >= most:
        return f"no known fault, but about {duration(starting)} {of_all} starting eager ops, one at a time"
    if _model_seconds(real) >= most and not runs_tiny_ops(real):
        return f"nothing to fix: {figures}{_costliest_layers(run.account)}"
    return f"no known fault, but {largest_cost(real)}"


def _undivided_seconds(real: Recording) -> float:
    """In graphs whose time was not shared among their ops. A GPU's shows where Python waits for it."""
    split, in_graphs = real.run.split, sum(graph.seconds for graph in real.graphs)
    undivided = sum(graph.seconds for graph in real.graphs if not graph.ops)
    if real.run.mode == "eager":
        return undivided
    if not in_graphs:
        return split.execute + split.sync
    return undivided * (1 + split.sync / in_graphs * real.asynchronous)


def _model_seconds(real: Recording) -> float:
    """In steps, that is with the cost of starting them."""
    in_keras = sum(use.step_seconds for use in real.keras)
    in_functions = sum(
        each.stats.seconds - each.preparing_seconds
        for each in real.functions
        if each.origin == "user" and each.outermost
    )
    eager = sum(
        each.seconds
        for each in real.lines
        if each.repeated and each.library in MODEL_LIBRARIES and not each.within
    )
    waiting = real.run.split.input if in_keras else 0.0
    return max(real.run.split.execute + real.run.split.sync, in_keras + in_functions + eager - waiting)


def _mostly_preparing(real: Recording, preparing: float, figures: str) -> str:
    run, facts = real.run, max(real.functions, key=lambda each: each.preparing_seconds, default=None)
    is_one = facts is not None and facts.origin != "library" and facts.preparing_seconds >= _MOST * preparing
    what = f"the graph of `{facts.name}`" if facts and is_one else "graphs"
    sentence = (
        f"{duration(preparing)} of {duration(run.seconds)} went into building {what}, which is paid once"
    )
    if run.steady_step_seconds is not None:
        return f"{sentence}; nothing else to fix: {figures}"
    if facts and is_one and facts.graph_runs:
        running = max(0.0, facts.stats.seconds - facts.preparing_seconds) / facts.graph_runs
        return f"{sentence}; without that, a call took {duration(running)}"
    return sentence


def _costliest_layers(account: Node) -> str:
    graphs = (each for each in account.walk() if each.kind == "execute" and each.children)
    graph = max(graphs, key=lambda each: each.seconds, default=None)
    parts = [each for each in (graph.children if graph else ()) if each.kind != "other"][:2]
    # A graph that is all one function's has no parts to name.
    if (
        graph is None
        or [each.kind for each in parts] in ([], ["function"])
        or graph.seconds < 0.2 * account.seconds
    ):
        return ""
    shares = " and ".join(f"{each.name} ({each.seconds / graph.seconds:.0%})" for each in parts)
    return (
        f"; the computing goes mostly into {shares}"
        if sum(each.seconds for each in parts) >= _MOST * graph.seconds
        else f"; the largest parts of the computing are {shares}"
    )


def largest_cost(real: Recording) -> str:
    """As a clause."""
    account = real.run.account
    path = [each for each in (main_path(account, 0.3) if account else [])[1:] if each.kind not in _TOO_FINE]
    # What is below a phase, other than the user's own things, means little without that phase.
    while len(path) > 1 and path[-1].kind in ("python", "phase") and path[-2].kind == "phase":
        path.pop()
    if not path:
        return f"its {duration(real.run.seconds)} are spread over many lines"
    node, line = path[-1], Place(tuple(path)).site
    preparing = preparing_seconds(real.run.split)
    # Spread over several calls, it is not the largest node, and hides inside the one that is.
    if node.kind not in _PREPARING and preparing >= node.seconds:
        return f"{duration(preparing)} of {duration(real.run.seconds)} went into building graphs"
    place = f"line {line.line}" + (f" of {line.place}" if line.place else "") if line else ""
    where = place if node.kind == "line" else f"{node.name} on {place}" if place else node.name
    about = "" if node.basis == "measured" else "about "
    return f"{about}{duration(node.seconds)} of {duration(real.run.seconds)} went into {where}"
