"""One algorithm to a file, each written once over the engine interface. They know no model family and no solver."""
