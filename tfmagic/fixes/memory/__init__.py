"""Rewrites that stop memory from growing."""
