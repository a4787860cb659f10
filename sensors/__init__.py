"""Sensors that keep a home up to date while the UI runs."""
