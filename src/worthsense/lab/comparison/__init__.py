"""The methods and plain baselines, side by side on steps that they have not seen."""
