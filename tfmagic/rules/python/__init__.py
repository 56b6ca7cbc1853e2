"""The user's own Python, around a graph or inside it."""
