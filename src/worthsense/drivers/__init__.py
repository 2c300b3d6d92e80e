"""The driver contract, and one module for each device."""
