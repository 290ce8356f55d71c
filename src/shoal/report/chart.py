"""A chart as inline SVG: axes in the data's units, and the marks to put between them."""

from html import escape
from itertools import starmap

import numpy as np
from numpy.typing import ArrayLike

from shoal.report.palette import style_of
from shoal.report.ticks import Ruler, Ticks, number_ticks
from shoal.wording import shortened

FULL_WIDTH, HALF_WIDTH = 1000, 490
LETTER = 6.6  # About how wide one is, in pixels.
BADGE_HEIGHT = 16
INK = "#20252d"
_DODGES = ((0, 0), (0, 20), (26, 0), (-26, 0), (0, -20), (26, 20), (-26, 20), (26, -20), (-26, -20))


def _attribute(name: str, value: object) -> str:
    text = f"{value:.1f}" if isinstance(value, float) else escape(str(value))
    return f' {name.strip("_").replace("_", "-")}="{text}"'


def element(tag: str, text: str = "", /, **attributes: object) -> str:
    """Users' text enters a chart through here, and so stays text."""
    return f"<{tag}{''.join(starmap(_attribute, attributes.items()))}>{escape(text)}</{tag}>"


class Drawing:
    """Templates take it as markup. `description` is what a screen reader says."""

    def __init__(self, description: str, width: int, height: int) -> None:
        self.description, self.width, self.height = description, width, height
        self.parts: list[str] = []

    def body(self) -> str:
        return "".join(self.parts)

    def __html__(self) -> str:
        return (
            f'<svg class="chart" viewBox="0 0 {self.width} {self.height}" role="img" '
            f'aria-label="{escape(self.description)}">{self.body()}</svg>'
        )


def _extremes(values: np.ndarray, buckets: int) -> np.ndarray:
    """The indices of each bucket's least and greatest value, so that thinning a line keeps its spikes."""
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    bucket = np.arange(len(values)) * buckets // len(values)
    firsts = np.searchsorted(bucket, np.arange(buckets))
    least, greatest = (np.lexsort((signed, bucket))[firsts] for signed in (values, -values))
    return np.unique(np.r_[0, least, greatest, len(values) - 1])


class Chart(Drawing):
    def __init__(
        self,
        description: str,
        x: Ruler,
        y: Ruler,
        size: tuple[int, int],
        *,
        heading: str = "",
        left: float | None = None,
        x_labels: bool = True,
    ) -> None:
        """Stacked charts line up when given the same `left` margin."""
        super().__init__(description, *size)
        self.x, self.y, self.heading, self.x_labels = x, y, heading, x_labels
        self.top = 20.0 if heading else 8.0
        self.bottom = self.height - ((38.0 if x.title else 22.0) if x_labels else 5.0)
        self.y_ticks = (y.ticker or number_ticks)(y.low, y.high, max(3, int(self.bottom - self.top) // 30))
        widest = max((len(label) for _, label in self.y_ticks), default=0)
        self.left = left or 12 + LETTER * widest + 18 * bool(y.title)
        self.right = self.width - 16.0
        self._badges: list[tuple[float, float, float]] = []
        self._above: list[str] = []

    def across(self, values: ArrayLike) -> np.ndarray:
        return self.left + self.x.shares(values) * (self.right - self.left)

    def down(self, values: ArrayLike) -> np.ndarray:
        return self.bottom - self.y.shares(values) * (self.bottom - self.top)

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        pairs = np.column_stack([self.across(x), self.down(y)])
        return [f"{a:.1f} {b:.1f}" for a, b in pairs[np.isfinite(pairs).all(axis=1)].tolist()]

    def line(self, x: np.ndarray, y: np.ndarray, colour: str, width: float, **more: str) -> None:
        """It breaks at missing readings. Each stretch ends in a stub, which makes a lone point show."""
        kept = _extremes(y, self.width // 3)
        stretches = (self._pixels(x[part], y[part]) for part in np.split(kept, np.flatnonzero(np.isnan(y[kept]))))
        if path := "".join(f"M{' '.join(points)}h0" for points in stretches if points):
            self.parts.append(element("path", d=path, fill="none", stroke=colour, stroke_width=width, **more))

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str, opacity: float) -> None:
        there, back = _extremes(high, self.width // 4), _extremes(low, self.width // 4)[::-1]
        self.polygon(np.r_[x[there], x[back]], np.r_[high[there], low[back]], fill=colour, fill_opacity=str(opacity))

    def polygon(self, x: np.ndarray, y: np.ndarray, **look: str) -> None:
        if points := self._pixels(x, y):
            self.parts.append(element("path", d="M" + " ".join(points) + "z", **look))

    def box(self, x: tuple[float, float], y: tuple[float, float], **look: str) -> None:
        (left, right), (top, bottom) = np.sort(self.across(x)), np.sort(self.down(y))
        size = {"x": left, "y": top, "width": max(right - left, 1.0), "height": bottom - top}
        self.parts.append(element("rect", **size, **look))

    def dots(self, x: np.ndarray, y: np.ndarray, cluster: int) -> None:
        style = style_of(cluster)
        path = "".join(f"M{point}{style.marker}" for point in self._pixels(x, y))
        self.parts.append(element("path", d=path, fill=style.fill, stroke=style.line, class_="dots"))

    def badge(self, x: float, y: float, cluster: int, *, aside: bool = False) -> None:
        """The cluster's number, on a place or tied to it by a line. With no room nearby it is left out."""
        style, spot = style_of(cluster), (float(self.across(x)), float(self.down(y)))
        half = 5 + LETTER * len(style.label) / 2
        for right, up in _DODGES[aside:]:
            across = min(max(spot[0] + right, self.left + half), self.right - half)
            down = min(max(spot[1] - up, self.top + 8), self.bottom - 8)
            if all(abs(across - a) >= half + h or abs(down - d) >= BADGE_HEIGHT for a, d, h in self._badges):
                break
        else:
            return
        self._badges.append((across, down, half))
        if right or up:
            tie = f"M{spot[0]:.1f} {spot[1]:.1f}L{across:.1f} {down:.1f}"
            self._above.insert(0, element("path", d=tie, stroke=INK, stroke_width=0.7))
        size = {"x": across - half, "y": down - BADGE_HEIGHT / 2, "width": 2 * half, "height": BADGE_HEIGHT}
        self._above += [
            element("rect", rx=4, fill=style.fill, stroke="#fff", **size),
            element("text", style.label, x=across, y=down + 4, fill=style.ink, class_="badge"),
        ]

    def _x_ticks(self) -> Ticks:
        """As many as fit without their labels touching."""
        room = self.right - self.left
        for most in range(max(2, int(room // 48)), 1, -1):
            ticks = (self.x.ticker or number_ticks)(self.x.low, self.x.high, most)
            gap = np.diff(self.across([value for value, _ in ticks])).min(initial=room)
            if all(LETTER * len(label) + 12 <= gap for _, label in ticks):
                break
        return ticks

    def _axes(self) -> list[str]:
        grid, labels = [], []
        for value, label in self._x_ticks():
            at, half = float(self.across(value)), LETTER * len(label) / 2
            grid.append(f"M{at:.1f} {self.top}V{self.bottom + 3}")
            if self.x_labels:
                middle = min(at, self.width - half - 2)
                labels.append(element("text", label, x=middle, y=self.bottom + 16, class_="middle"))
        for value, label in self.y_ticks:
            at = float(self.down(value))
            grid.append(f"M{self.left - 3:.1f} {at:.1f}H{self.right}")
            labels.append(element("text", label, x=self.left - 6, y=at + 4, class_="end"))
        return [element("path", d="".join(grid), class_="grid"), *labels]

    def _titles(self) -> list[str]:
        letters, titles = int((self.right - self.left) / LETTER), []
        if self.heading:
            titles.append(element("text", shortened(self.heading, letters), x=self.left, y=13, class_="heading"))
        if self.x.title and self.x_labels:
            middle, title = (self.left + self.right) / 2, shortened(self.x.title, letters)
            titles.append(element("text", title, x=middle, y=self.height - 5, class_="title"))
        if self.y.title:
            middle, title = ((self.top + self.bottom) / 2, shortened(self.y.title, int(self.height / LETTER) - 4))
            titles.append(element("text", title, x=-middle, y=12, transform="rotate(-90)", class_="title"))
        return titles

    def body(self) -> str:
        left, top, width, height = self.left, self.top, self.right - self.left, self.bottom - self.top
        # A nested picture clips its marks without needing an id.
        window = (
            f'<svg x="{left:.1f}" y="{top}" width="{width:.1f}" height="{height}" '
            f'viewBox="{left:.1f} {top} {width:.1f} {height}">'
        )
        frame = element("rect", x=left, y=top, width=width, height=height, class_="frame")
        return "".join([*self._axes(), *self._titles(), frame, window, *self.parts, "</svg>", *self._above])
