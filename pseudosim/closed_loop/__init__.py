"""nuPlan's reactive closed loop over 8 s, and its score."""
