"""Rewrites that make fewer or smaller graphs."""
