"""A whole notebook: one report on its cells, and a faster copy."""
