"""Reminders in the daemon. Nothing here is imported unless they are configured."""
