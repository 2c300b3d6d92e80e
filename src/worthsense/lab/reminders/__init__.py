"""Shankar and Louis's experiment, on any table."""
