"""Threshold policies, offline: problem files, the paper's methods, fitting and drawings."""
