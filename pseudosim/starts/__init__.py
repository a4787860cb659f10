"""The bank of Stage-2 starts: sampling, history matching and rejection."""
