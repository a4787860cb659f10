"""Computes what is stale. The coordinator hands scenes to workers, which take them through their stages."""
