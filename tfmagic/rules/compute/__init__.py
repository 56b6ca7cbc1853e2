"""Ops that need not run, or that cost more to start than to do."""
