"""Turning recordings in other formats into traces. None of this needs an extra."""
