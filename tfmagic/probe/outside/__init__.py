"""Looks up the outside values that a graph uses, in the live objects and without calling any."""
