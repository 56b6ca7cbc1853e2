"""What every rewrite edits with: the notebook's cells, drafts, and redefining and putting back."""
