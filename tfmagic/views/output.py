"""Writes finished text to a stream."""

from typing import TextIO

_IN_ASCII = {"→": "->", "×": "x", "µ": "u", "·": "|", "–": "-", "…": "...", "•": "*"}


def write_text(stream: TextIO, text: str) -> None:
    """Never fails on a character that the stream's encoding lacks, as redirected output on Windows may."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    for sign, spelling in _IN_ASCII.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, spelling)
    stream.write(text.encode(encoding, "replace").decode(encoding) + "\n")
    stream.flush()
