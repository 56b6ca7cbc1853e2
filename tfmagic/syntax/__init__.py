"""Parsing, IPython's own lines, and the analysis of names."""
