"""Where the work runs, and who waits for whom."""
