"""Measuring what each setting and each wake-up draws, with a meter in the supply."""
