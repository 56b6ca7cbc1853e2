"""Which of the rules' examples are timed, and so are tested from a recording."""

# No other cell shows that the facts behind these are still recorded, so their "before" also runs live.
SOLE_TEST_OF_AN_INSTRUMENT = (
    "accidental-broadcast",
    "dense-gradient",
    "frozen-base",
    "loop-over-batch",
    "model-remade",
    "mostly-padding",
    "one-hot-labels",
    "short-epochs",
    "slow-validation",
)
REPLAYED = (
    *SOLE_TEST_OF_AN_INSTRUMENT,
    "costly-layer",
    "early-print",
    "graph-not-worth-it",
    "growing-input",
    "host-sync",
    "input-bound",
    "memory-growth",
    "per-element-work",
    "predict-in-loop",
    "python-bound",
    "python-callback",
    "repeated-input-work",
    "running-eagerly",
    "slow-callback",
    "slow-line",
    "small-batches",
    "unrolled-loop",
)


def notable(findings):
    """A machine without an accelerator earns every cell a note."""
    return [finding.code for finding in findings if finding.is_alarm or finding.code != "no-accelerator"]
