"""PMML documents: read into expressions, and evaluated on rows. `importers.pmml` lowers them to xlogic's form."""
