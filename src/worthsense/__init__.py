"""Context recognition that runs each sensor only when the answer is worth its energy."""
