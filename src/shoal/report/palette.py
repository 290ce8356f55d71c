"""A cluster's colour and marker. Both depend on its lasting number alone, so they outlast a refit."""

from typing import NamedTuple

NOISE = -1

# Okabe and Ito's colour-blind-safe set without its black, and Paul Tol's indigo and wine. Each comes with a
# shade that shows as a thin line on white, and the ink to write on it.
_COLOURS = (
    ("#0072b2", "#0072b2", "#fff"),
    ("#e69f00", "#c98a00", "#000"),
    ("#009e73", "#008c66", "#000"),
    ("#cc79a7", "#bb5f92", "#000"),
    ("#56b4e9", "#3a9bd5", "#000"),
    ("#d55e00", "#d55e00", "#000"),
    ("#332288", "#332288", "#fff"),
    ("#f0e442", "#a39a00", "#000"),
    ("#882255", "#882255", "#fff"),
)
# Outlines about a point. Seven against nine colours, so that 63 numbers pass before a pair comes again.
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
    line: str
    ink: str
    marker: str


def style_of(cluster: int | None) -> Style:
    if cluster is None or cluster == NOISE:
        return Style("noise", "#d4d7dc", "#8b9099", "#000", "m-2-2l4 4m0-4l-4 4")
    return Style(str(cluster), *_COLOURS[cluster % len(_COLOURS)], _MARKERS[cluster % len(_MARKERS)])
