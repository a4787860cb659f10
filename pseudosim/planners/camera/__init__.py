"""`latent-transfuser`, a small planner that drives by its cameras. See docs/camera-planners.md."""
