"""The one form that every 3D model takes, whether it was read or generated."""

from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    """Triangles in any units and at any place, with y up."""

    vertices: np.ndarray  # float32 [vertex, 3]
    faces: np.ndarray  # integers [face, 3]
    colours: np.ndarray  # float32 [face, 3]: sRGB from 0 to 1
