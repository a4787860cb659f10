"""The `Planner` interface, the built-in planners, and adapters for others."""
