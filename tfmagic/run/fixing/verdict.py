"""What one check of a rewrite came to."""

from typing import Literal, NamedTuple

from tfmagic.model.recording import Failure
from tfmagic.model.wording import shorten


class Verdict(NamedTuple):
    status: Literal["holds", "unknown", "fails"]
    sentences: tuple[str, ...]
    is_about_numbers: bool = False
    """Whether values differ, which rounding or chance could also cause."""
    is_partly_seen: bool = False
    """Whether all that was compared is the same, and only the rest of the job is unknown."""


def holds(*sentences: str) -> Verdict:
    return Verdict("holds", sentences)


def unknown(sentence: str) -> Verdict:
    return Verdict("unknown", (sentence,))


def partly_seen(sentence: str) -> Verdict:
    return Verdict("unknown", (sentence,), is_partly_seen=True)


def fails(sentence: str) -> Verdict:
    return Verdict("fails", (sentence,))


def raises(failure: Failure) -> Verdict:
    # An error from tracing comes wrapped in AutoGraph's traceback, with the cause on its last line.
    causes = (line.partition("Error: ")[2].strip() for line in reversed(failure.message.splitlines()))
    message = next(filter(None, causes), " ".join(failure.message.split()))
    return fails(f"It raises {failure.type_name}: {shorten(message, 160)}")
