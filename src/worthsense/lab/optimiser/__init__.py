"""Searching an outcome table for the front of policies."""
