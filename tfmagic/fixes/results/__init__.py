"""Rewrites for code that means something else in a graph."""
