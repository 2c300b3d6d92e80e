"""Policies choose the setting of each step and report the context."""
