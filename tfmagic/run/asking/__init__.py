"""Asks a language model for a rewrite, and checks its answer before that runs."""
