"""A cluster's colour and marker. Both depend on its lasting number alone, so they outlast a refit."""

from functools import cache
from typing import NamedTuple

import numpy as np

NOISE = -1

# Okabe and Ito's colour-blind-safe set without its black, and Paul Tol's indigo and wine.
_COLOURS = ("0072b2", "e69f00", "009e73", "cc79a7", "56b4e9", "d55e00", "332288", "f0e442", "882255")
# Outlines about a point. With seven of them, 126 numbers pass before a colour and marker meet again.
_MARKERS = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.6 6.4h-7.2z",
    "m0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
    "m0 3.8l3.6-6.4h-7.2z",
    "m-1.2-3.6h2.4v2.4h2.4v2.4h-2.4v2.4h-2.4v-2.4h-2.4v-2.4h2.4z",
    "m3.8 0l-6.4 3.6v-7.2z",
)


class Style(NamedTuple):
    label: str
    fill: str
    line: str  # Dark enough for a thin line on white.
    ink: str  # To write on the fill.
    marker: str


def _brightness(colour: np.ndarray) -> float:
    return float(colour @ (0.299, 0.587, 0.114)) / 255


def _css(colour: np.ndarray) -> str:
    return "#" + colour.round().astype(np.uint8).tobytes().hex()


@cache
def style_of(cluster: int | None) -> Style:
    if cluster is None or cluster == NOISE:
        return Style("noise", "#d4d7dc", "#6f7580", "#000", "m-2-2l4 4m0-4l-4 4")
    lap, place = divmod(cluster, len(_COLOURS))
    fill = np.array(list(bytes.fromhex(_COLOURS[place])), float)
    if lap % 2:  # Every other time round, dark and light change places: any eye tells those apart.
        fill = fill + 0.6 * (255 - fill) if _brightness(fill) < 0.45 else 0.55 * fill
    line = fill * min(1, 0.62 / _brightness(fill))
    ink = "#fff" if _brightness(fill) < 0.4 else "#000"
    return Style(str(cluster), _css(fill), _css(line), ink, _MARKERS[cluster % len(_MARKERS)])
