"""The records that are related to a row, in frames or in a database, and the aggregates over them."""
