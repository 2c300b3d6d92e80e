"""Recorded and simulated input, on a real or a virtual clock."""
