"""Anti-aliased drawing in pixels from the top left, straight on Matplotlib's Agg renderer.

Going round Matplotlib's figures and axes makes a chart cost a millisecond or two instead of fifty.
"""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path as FilePath

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

_TEXT_GREY = 0x44
_OVERSAMPLING = 4
_FONTS = FilePath(matplotlib.get_data_path()) / "fonts" / "ttf"
_FREETYPE = threading.Lock()


@cache
def lettering(text: str, points: int, face: str = "DejaVuSerif") -> np.ndarray:
    """One line of text as RGBA pixels. Set large and then reduced, it is unhinted like the official text."""
    with _FREETYPE:
        font = ImageFont.truetype(_FONTS / f"{face}.ttf", _OVERSAMPLING * round(points * 4 / 3))
        coverage = Image.new("L", (int(font.getlength(text)) + 1, sum(font.getmetrics())))
        ImageDraw.Draw(coverage).text((0, 0), text, font=font, fill=255)
    alpha = np.asarray(coverage.reduce(_OVERSAMPLING))
    return np.dstack([np.full((*alpha.shape, 3), _TEXT_GREY, np.uint8), alpha])


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._renderer = RendererAgg(width, height, dpi=72)  # at 72 dpi a point is a pixel
        self._flip = Affine2D.from_values(1, 0, 0, -1, 0, height)
        self._pen = self._renderer.new_gc()
        self._pen.set_snap(False)
        self._pen.set_joinstyle("miter")
        self.pixels = np.asarray(self._renderer.buffer_rgba())
        self.pixels.fill(255)

    def stroke(self, points: ArrayLike, colour: str, width: float = 1, dashes: Sequence[int] = ()) -> None:
        self._draw(Path(points), colour, width, dashes)

    def rules(self, segments: ArrayLike, colour: str) -> None:
        """Crisp one-pixel lines, each given as (x0, y0, x1, y1)."""
        ends = np.floor(np.reshape(segments, (-1, 2))) + 0.5
        self._draw(Path(ends, np.resize([Path.MOVETO, Path.LINETO], len(ends))), colour, width=1)

    def outline(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self.stroke(np.floor(_corners(left, top, right, bottom)) + 0.5, colour)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self._draw(Path(_corners(left, top, right, bottom)), colour, filled=True)

    def dots(self, centres: ArrayLike, radius: float, colour: str) -> None:
        circle = Path.unit_circle()
        vertices = np.reshape(centres, (-1, 1, 2)) + radius * np.asarray(circle.vertices)
        codes = np.tile(np.asarray(circle.codes), len(vertices))
        self._draw(Path(vertices.reshape(-1, 2), codes), colour, filled=True)

    def wedge(
        self, centre: tuple[float, float], radius: float, start: float, end: float, colour: str
    ) -> None:
        """A slice between two angles in radians, anticlockwise from three o'clock."""
        angles = np.linspace(start, end, 2 + int(20 * (end - start)))
        rim = centre + radius * np.column_stack([np.cos(angles), -np.sin(angles)])
        self._draw(Path(np.vstack([centre, rim, centre]), closed=True), colour, width=1, filled=True)

    def paste(self, image: np.ndarray, x: float, y: float, anchor: tuple[float, float]) -> None:
        """Blend in `image`, with the point that is `anchor` of the way across and down it at (x, y)."""
        height, width = image.shape[:2]
        left, bottom = round(x - anchor[0] * width), round(y + (1 - anchor[1]) * height)
        self._renderer.draw_image(self._pen, left, self.height - bottom, image[::-1])

    def _draw(
        self, path: Path, colour: str, width: float = 0, dashes: Sequence[int] = (), filled: bool = False
    ) -> None:
        rgba = to_rgba(colour)
        self._pen.set_foreground(rgba, isRGBA=True)
        self._pen.set_linewidth(width)
        self._pen.set_dashes(0, dashes or None)
        self._renderer.draw_path(self._pen, path, self._flip, rgba if filled else None)


def _corners(left: float, top: float, right: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
