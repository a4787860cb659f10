"""The correlation study in a home."""
