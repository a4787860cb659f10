"""How the ego and the traffic around it move."""
