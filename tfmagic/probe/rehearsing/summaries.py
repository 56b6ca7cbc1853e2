"""Reads back the TensorBoard summaries that a rehearsal wrote to the scratch folder."""

import contextlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfmagic.probe.core import internals


def summaries_as_text(scratch: str, handles: Iterable[Any]) -> str:
    """One line for each, without its time. `handles` are those of the writers."""
    tf, lines = internals.tensorflow(), []
    for handle in handles:
        # The cell may have closed it.
        with contextlib.suppress(tf.errors.OpError):
            tf.raw_ops.FlushSummaryWriter(writer=handle)
    for file in Path(scratch).glob("*/events.out.tfevents.*"):
        for event in tf.compat.v1.train.summary_iterator(str(file)):
            for value in event.summary.value:
                array: Any = tf.make_ndarray(value.tensor) if value.HasField("tensor") else None
                is_numeric = array is not None and array.dtype.kind in "fiub"
                figure = float(array.sum()) if is_numeric else zlib.crc32(value.SerializeToString())
                lines.append((value.tag, event.step, figure))
    return "".join(f"{tag} {step} {figure}\n" for tag, step, figure in sorted(lines))
