"""The one internal form of a classifier and of questions about it. Knows no ML library."""
