"""Graphs that are built too often, or too large."""
