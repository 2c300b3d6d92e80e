"""The XCS classifier system, after Butz and Wilson, "An algorithmic description of XCS" (2002)."""
