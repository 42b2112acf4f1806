"""Which of a model's levels or classes a person means by a value."""

from xlogic.spelling import spelt

__all__ = ["spelt"]
