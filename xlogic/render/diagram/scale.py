"""Colours for numbers: white to blue, and to orange below zero, a pair that colour-blind eyes tell apart."""

from dataclasses import dataclass

_BLUE, _ORANGE = (33, 102, 172), (179, 88, 6)


@dataclass(frozen=True)
class Scale:
    """Shades for numbers whose size is at most `extent`. It is `signed` if some are negative."""

    extent: float
    signed: bool

    def colours(self, value: float) -> tuple[str, str]:
        """A background, and an ink that can be read on it."""
        strength = abs(value) / self.extent
        channels = (round(255 + (full - 255) * strength) for full in (_ORANGE if value < 0 else _BLUE))
        return f"#{bytes(channels).hex()}", "#ffffff" if strength > 0.75 else "#111111"

    def ticks(self) -> list[float]:
        return [self.extent * step / 4 for step in (range(-4, 5, 2) if self.signed else range(5))]


def number_text(value: float) -> str:
    return f"{value:.2f}" if 0.1 <= abs(value) < 1000 else f"{value:.2g}"
