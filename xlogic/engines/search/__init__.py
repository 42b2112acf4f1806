"""Branch and bound with a dual bound that makes the trees agree, variable by variable."""
