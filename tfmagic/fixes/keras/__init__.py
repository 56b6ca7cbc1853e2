"""Rewrites of calls of Keras's methods."""
