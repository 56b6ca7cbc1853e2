"""Rewrites that do the same arithmetic in a graph, or in fewer ops."""
