"""nuPlan's maps and logs, and OpenScene, which is nuPlan at 2 Hz."""
