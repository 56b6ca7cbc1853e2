"""Reads the numbers that flags take, for the magics and the command alike."""

import argparse
import math


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= 1e6:
        raise argparse.ArgumentTypeError(f"needs a positive number of seconds, such as 30, not {text!r}")
    return value


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number above 0, such as 50, not {text!r}")
    return int(text)
