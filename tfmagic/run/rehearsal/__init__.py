"""Runs a cell again from a snapshot: silently, within a budget, and without lasting effect."""

from tfmagic.run.rehearsal.plan import Plan
from tfmagic.run.rehearsal.rehearser import Rehearser

__all__ = ["Plan", "Rehearser"]
