"""The oracle of the record level: branch and bound over aggregates and records. `backend` describes the search."""
