"""The sub-scores, the protocols that combine them, and two-stage aggregation."""
