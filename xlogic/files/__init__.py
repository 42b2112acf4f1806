"""Reading the model files and tables that people bring."""
