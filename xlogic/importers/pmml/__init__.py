"""A PMML document in xlogic's form: its expressions as decision diagrams and sums over the raw columns."""
