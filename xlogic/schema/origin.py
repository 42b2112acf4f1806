"""Where a schema came from, so that an error can point at the line."""

from dataclasses import dataclass, field

from xlogic.errors import SchemaError

Place = tuple[object, ...]  # The keys and list positions that lead into a schema document.


@dataclass(frozen=True)
class Origin:
    """A schema's file, and the line of each place in it where that is known."""

    file: str = "schema"
    lines: dict[Place, int] = field(default_factory=dict)

    def error(self, place: Place, message: str) -> SchemaError:
        enclosing = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[known]}" for known in enclosing if known in self.lines), "")
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".")
        return SchemaError(f"{self.file}{line}{f' ({path})' if path else ''}: {message}")
