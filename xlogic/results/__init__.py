"""What queries return: immutable answers in the user's own columns, each saying whether it is proved."""
