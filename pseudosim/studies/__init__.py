"""Statistics over many scenes and planners."""
