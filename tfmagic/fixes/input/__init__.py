"""Rewrites of input pipelines and loaders."""
