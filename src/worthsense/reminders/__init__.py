"""Learning how a person wants to be reminded. Pure: no event loop, clock or global state."""
