"""Offline work: import, train and optimise."""
