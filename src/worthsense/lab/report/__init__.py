"""What a run saw, spent and saved, as figures and as charts."""
