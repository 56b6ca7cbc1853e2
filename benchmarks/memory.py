"""A training step's peak as worked out from shapes, and whether the batch that is said to fit does."""

import subprocess
import sys

# The shape of an example, a batch that takes several hundred megabytes, and the layers.
_MODELS = {
    "CNN": (
        (64, 64, 3),
        192,
        "x = L.Conv2D(64, 3, activation='relu')(L.Conv2D(32, 3, activation='relu')(x))\n"
        "x = L.GlobalAveragePooling2D()(L.Conv2D(64, 3, activation='relu')(L.MaxPooling2D()(x)))",
    ),
    "transformer": (
        (256, 64),
        96,
        "for _ in range(2):\n"
        "    x = L.LayerNormalization()(x + L.MultiHeadAttention(4, 16)(x, x))\n"
        "    x = L.LayerNormalization()(x + L.Dense(64)(L.Dense(256, activation='relu')(x)))\n"
        "x = L.GlobalAveragePooling1D()(x)",
    ),
    "LSTM": ((100, 32), 1024, "x = L.LSTM(128)(x)"),
}
_ROOM_BYTES = 500_000_000
_BUILD = """
import keras, numpy as np, psutil, resource, tensorflow as tf
from tfmagic.probe.memory.footprint import Footprint
from tfmagic.probe.memory.shortage import SAFE_SHARE
L = keras.layers
x = inputs = keras.Input({shape})
{layers}
model = keras.Model(inputs, L.Dense(1)(x))

@tf.function
def step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(batch, training=True))
    return tape.gradient(loss, model.trainable_variables)

def peak_of(size):
    batch = tf.ones((size, *{shape}))
    step.get_concrete_function(batch)
    open("/proc/self/clear_refs", "w").write("5")
    before = psutil.Process().memory_info().rss
    step(batch)
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) - before

step(tf.ones((2, *{shape})))
footprint = Footprint(step.get_concrete_function(tf.ones(({batch}, *{shape}))).graph, {batch})
"""
_PEAK = "print(footprint.bytes_for({batch}), peak_of({batch}))"
_FITTING = f"size = footprint.largest_batch(SAFE_SHARE * {_ROOM_BYTES})\nprint(size, peak_of(size))"


def _figures(code: str) -> list[int]:
    """From a fresh process, whose allocator holds nothing yet."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return [int(word) for word in done.stdout.split()]


def main() -> None:
    for name, (shape, batch, layers) in _MODELS.items():
        build = _BUILD.format(shape=shape, batch=batch, layers=layers)
        predicted, measured = _figures(build + _PEAK.format(batch=batch))
        size, taken = _figures(build + _FITTING)
        print(
            f"{name}: {predicted / 1e6:.0f} MB predicted, {predicted / measured:.2f}× the measured peak. "
            f"The batch of {size} that is said to fit takes {taken / _ROOM_BYTES:.0%} of the room.",
            flush=True,
        )
