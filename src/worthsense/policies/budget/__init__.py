"""Battery and data budgets: when a step is worth its charge and its bytes."""
