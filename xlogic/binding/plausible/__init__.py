"""The plausible region of some data: learning it, and keeping it in a file."""
