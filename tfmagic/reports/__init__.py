"""Saves, loads, merges and compares finished reports."""
