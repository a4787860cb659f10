"""Small torch planners that imitate the town's expert. See docs/learned-planners.md."""
