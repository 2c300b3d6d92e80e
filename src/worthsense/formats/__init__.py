"""The files that worthsense reads and writes."""
