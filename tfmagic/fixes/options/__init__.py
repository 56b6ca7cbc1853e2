"""Rewrites that change the training, and so are only ever offered."""
