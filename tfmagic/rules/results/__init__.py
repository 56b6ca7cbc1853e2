"""Code that gives other results as a graph, or fails as one."""
