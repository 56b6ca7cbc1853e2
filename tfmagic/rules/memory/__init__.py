"""Memory that is not given back."""
