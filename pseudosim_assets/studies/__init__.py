"""Studies: what they are made of, their stored evidence, and their reports."""
