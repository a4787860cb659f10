"""What the workflow runs on: the home, its settings, the file store, the warehouse and compute."""
