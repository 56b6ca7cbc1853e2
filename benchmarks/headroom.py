"""How models of known kinds read against the machine's limit, and what finding that out costs."""

from benchmarks.kernels import kernel

SETUP = """
from tfmagic.probe.limits import yardstick
layers = keras.layers

def fit(stack, shape, steps):
    model = keras.Sequential([keras.Input(shape[1:]), *stack, layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(tf.data.Dataset.from_tensors((tf.random.normal(shape), tf.ones((shape[0], 1)))).repeat(steps), verbose=0)

def transformer():
    tokens = keras.Input((64, 128))
    hidden = layers.Dense(128)(tokens)
    hidden = layers.LayerNormalization()(hidden + layers.MultiHeadAttention(4, 32)(hidden, hidden))
    hidden = layers.LayerNormalization()(hidden + layers.Dense(128)(layers.Dense(512, "relu")(hidden)))
    return [keras.Model(tokens, layers.GlobalAveragePooling1D()(hidden))]

def yardstick_seconds():
    yardstick.rate.cache_clear()
    began = time.perf_counter()
    for dtype in ("float32", "bfloat16"):
        for name in (yardstick.PRODUCT, yardstick.STREAM, "Conv2DBackpropFilter", "Conv2DBackpropInput"):
            yardstick.rate("CPU:0", name, dtype)
    return time.perf_counter() - began
"""
SHARES = {
    "large Dense layers": (
        "fit([layers.Dense(1024, 'relu') for _ in range(4)], (512, 1024), 30)",
        "60% to 110%",
    ),
    "tiny Dense layers": ("fit([layers.Dense(8, 'relu') for _ in range(20)], (32, 8), 2000)", "under 10%"),
}
# Multiplications in the forward pass of one example: where the input needs no gradient, and elsewhere.
COUNTS = {
    "CNN": (
        "fit([layers.Conv2D(32, 3), layers.MaxPooling2D(), layers.Conv2D(64, 3), layers.Flatten()], (32, 48, 48, 3), 40)",
        46 * 46 * 32 * 9 * 3,
        21 * 21 * 64 * (9 * 32 + 1),
    ),
    "transformer": (
        "fit(transformer(), (32, 64, 128), 30)",
        64 * 128 * 128,
        64 * (4 * 128 * 128 + 2 * 64 * 128 + 2 * 128 * 512),
    ),
    "LSTM": ("fit([layers.LSTM(128)], (32, 50, 16), 60)", 50 * 4 * 128 * 16, 50 * 4 * 128 * 128),
}
BATCH = 32


def main() -> None:
    with kernel() as running:
        running.execute(SETUP)

        def headroom(cell: str, field: str) -> float:
            running.execute(f"%%tfprofile -q\n{cell}")
            return running.literal(f"tfmagic.last_report().headroom.{field}") or 0.0

        print("Share of the limit")
        for name, (cell, target) in SHARES.items():
            share, busy = (
                headroom(cell, "share_of_limit"),
                running.literal("tfmagic.last_report().headroom.busy"),
            )
            print(f"  {name:20} {share:.1%} (target: {target}), with the cores {busy:.0%} busy", flush=True)
        print("Arithmetic of a step, over a count by formula (target: 0.9 to 1.1)")
        for name, (cell, first, later) in COUNTS.items():
            print(
                f"  {name:20} {headroom(cell, 'flops_per_step') / (2 * BATCH * (2 * first + 3 * later)):.3f}"
            )
        print(
            f"All of the yardstick for two dtypes took {running.literal('yardstick_seconds()'):.2f} s (target: 2 s)"
        )
