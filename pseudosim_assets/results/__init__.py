"""What is made of finished work: the warehouse, the leaderboard and its checks, explanations, reports and exports."""
