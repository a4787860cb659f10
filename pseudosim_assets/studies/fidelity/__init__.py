"""The fidelity study in a home."""
