"""A model, its reference data and a schema, joined into something that rows can be asked about."""
