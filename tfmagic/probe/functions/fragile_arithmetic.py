"""Recognises arithmetic whose result changes when the graph optimiser rearranges it."""

from typing import Any

from tfmagic.probe.core import internals

FRAGILE_OPS = ("Log", "AddV2")
# Added to 1 in float32, it is lost.
_TINY = 1e-6


def fragile_form(op: Any) -> str | None:
    """ "log of softmax" or "tiny constant"."""
    given = {tensor.op.type: tensor for tensor in op.inputs}
    if op.type == "Log":
        return "log of softmax" if "Softmax" in given else None
    around = given.get("Sub", given.get("AddV2"))
    if around is None or "Const" not in given or all(each.op.type != "Const" for each in around.op.inputs):
        return None
    constant = given["Const"]
    is_a_number = constant.dtype.is_floating and constant.shape.rank == 0
    is_tiny = is_a_number and 0 < abs(internals.tensorflow().get_static_value(constant)) < _TINY
    return "tiny constant" if is_tiny else None
