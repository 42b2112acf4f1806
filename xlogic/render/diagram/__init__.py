"""The EER diagram of a schema, with a model's behaviour superimposed."""

from xlogic.render.diagram.diagram import Diagram
from xlogic.render.diagram.layer import Layer, Record, missing_layer, weights_layer

__all__ = ["Diagram", "Layer", "Record", "missing_layer", "weights_layer"]
