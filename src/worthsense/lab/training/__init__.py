"""Fitting a recogniser, and writing its outcome table."""
