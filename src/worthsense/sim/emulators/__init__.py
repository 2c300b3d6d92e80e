"""Devices made of software, which speak their real protocols and obey their power commands."""
