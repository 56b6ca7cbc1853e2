"""Rewrites that spare Python repeated work."""
