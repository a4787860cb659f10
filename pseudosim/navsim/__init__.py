"""NAVSIM's benchmarks, submissions and result tables, read and written without the official packages."""
