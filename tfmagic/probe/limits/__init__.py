"""What this machine can do, and the least time that it needs for the ops of a graph."""
