"""A problem as CNF or as SMT. The top-level `encodings` folder specifies both."""
