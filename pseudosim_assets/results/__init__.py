"""What is read from finished work: the warehouse, the leaderboard and its checks, explanations, the report and exports."""
