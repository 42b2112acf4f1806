"""A diagram in each of its formats."""

from os import PathLike
from pathlib import Path

from xlogic.errors import XlogicError
from xlogic.render.diagram.dot import dot, drawn
from xlogic.render.diagram.layer import Layer
from xlogic.render.diagram.mermaid import mermaid
from xlogic.render.diagram.scene import Scene
from xlogic.saving import save
from xlogic.schema import Mapping, Schema


class Diagram:
    """A schema's picture, which a notebook shows by itself. The `diagram` methods make one."""

    def __init__(self, mapping_or_schema: Mapping | Schema, layer: Layer | None = None) -> None:
        self.layer = layer or Layer()
        self._scene = Scene(mapping_or_schema, self.layer)

    def dot(self) -> str:
        """The Graphviz source."""
        return dot(self._scene)

    def mermaid(self) -> str:
        """The Mermaid source."""
        return mermaid(self._scene)

    def svg(self) -> str:
        """The picture as SVG. This needs the extra `diagram`."""
        return drawn(self.dot(), "svg").decode()

    def png(self) -> bytes:
        """The picture as PNG. This needs the extra `diagram`."""
        return drawn(self.dot(), "png")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the suffix of `path` names: `.svg`, `.png`, `.mmd` or `.dot`."""
        save(path, self.content_for(Path(path)))

    def content_for(self, path: Path) -> bytes:
        """What `save` would write at `path`."""
        formats = {".svg": self.svg, ".png": self.png, ".mmd": self.mermaid, ".dot": self.dot}
        if (render := formats.get(path.suffix.lower())) is None:
            raise XlogicError(f"cannot draw to {path}; end its name in one of {', '.join(formats)}")
        content = render()
        return content if isinstance(content, bytes) else str(content).encode()

    def _repr_svg_(self) -> str:
        return self.svg()
