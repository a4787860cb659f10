"""What results are made from: the registered logs and planners, trained weights and motion libraries."""
