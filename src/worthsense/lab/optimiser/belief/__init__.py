"""The belief family: a model that doubts small data, and plans made on it."""
