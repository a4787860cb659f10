"""Writes generated banks as a NAVSIM two-stage split that the official tools load and score."""
