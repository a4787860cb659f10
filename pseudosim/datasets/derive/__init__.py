"""What scoring needs and most formats lack: roadblocks, routes, commands, velocities and frames at 2 Hz."""
