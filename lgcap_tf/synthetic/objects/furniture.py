"""Tables, cabinets and bookshelves. They face +z, and sizes are in metres."""

from itertools import pairwise

import numpy as np

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.legs import four_legs, panels, pedestal, runners, trestles
from lgcap_tf.synthetic.objects.solids import box, lathe, spread

type Range = tuple[float, float]


def table(b: Builder) -> None:
    depth, height = b.between(0.5, 1), b.between(0.38, 0.85)
    top = height + b.between(0.025, 0.08)
    if b.chance(0.28):
        width = depth * b.pick(1, b.between(1, 1.7))
        b.add("tabletop", lathe([(0.5, height), (0.5, top)], sides=18).scaled(x=width, z=depth))
        b.pick(pedestal, pedestal, four_legs)(b, 0.78 * width, 0.78 * depth, height)
        return
    width = depth * b.between(1, 2.1)
    b.add("tabletop", box(x=width, y=(height, top), z=depth))
    legs = b.pick(four_legs, four_legs, four_legs, panels, trestles, runners, pedestal)
    legs(b, width, depth, height)
    if legs in (four_legs, panels) and b.chance(0.35):
        b.add("shelf", box(x=width - 0.1, y=0.025, z=depth - 0.1).moved(y=height * b.between(0.2, 0.5)))
    if legs is not pedestal and b.chance(0.4):
        right = 0.45 * width
        left, drawers = b.pick((-right, 1), (right - min(0.4, right), b.count(2, 3)))
        drawer = box(x=(left, right), y=0.17 * height, z=0.88 * depth)
        b.add("drawer", *(drawer.moved(y=y) for y in spread(height, height * (1 - 0.2 * drawers), drawers)))


def cabinet(b: Builder) -> None:
    width, depth, height = b.between(0.45, 1.6), b.between(0.34, 0.62), b.between(0.55, 1.9)
    bottom = b.pick(0, b.between(0.05, 0.25))
    top = bottom + height
    if bottom:
        b.pick(four_legs, four_legs, panels)(b, width, depth, bottom)
    closed_to = bottom + height * b.between(0.55, 0.8) if b.chance(0.2) else top
    b.add("body", box(x=width, y=(bottom, closed_to), z=depth))
    if closed_to < top:
        b.add("body", box(x=(width / 2 - 0.03, width / 2), y=(closed_to, top), z=depth), mirror="x")
        b.add("body", box(x=width, y=(closed_to, top), z=(-depth / 2, 0.02 - depth / 2)))
    overhang = b.pick(0, b.between(0.02, 0.08))
    b.add("body", box(x=width + overhang, y=(top, top + 0.03), z=depth + overhang))

    columns = max(round(width / b.between(0.4, 0.8)), 1)
    drawers_from = bottom + (closed_to - bottom) * b.pick(0, 1, b.between(0.6, 0.8))
    rows = round((closed_to - drawers_from) / b.between(0.18, 0.32))
    handles = b.chance(0.85)
    for left, right in _cells(-width / 2, width / 2, columns, gap=0.04):
        front, handle = (depth / 2, depth / 2 + 0.025), (depth / 2, depth / 2 + 0.06)
        for low, high in _cells(drawers_from, closed_to, rows, gap=0.04):
            b.add("drawer", box(x=(left, right), y=(low, high), z=front))
            if handles:
                b.add("handle", box(x=0.13, y=0.03, z=handle).moved((left + right) / 2, (low + high) / 2))
        if drawers_from > bottom:
            b.add("door", box(x=(left, right), y=(bottom + 0.02, drawers_from - 0.02), z=front))
            if handles:
                x = right - 0.06 if left < 0 else left + 0.06
                b.add("handle", box(x=0.03, y=0.16, z=handle).moved(x, (bottom + drawers_from) / 2))


def bookshelf(b: Builder) -> None:
    width, depth, height = b.between(0.55, 1.7), b.between(0.22, 0.4), b.between(0.8, 2.1)
    board, levels = b.between(0.02, 0.05), max(round(height / b.between(0.28, 0.45)), 2)
    side = (width / 2 - board, width / 2)
    if b.chance(0.75):
        b.add("frame", box(x=side, y=(0, height), z=depth), mirror="x")
        if b.chance(0.45):
            b.add("frame", box(x=width, y=(0, height), z=(-depth / 2, 0.015 - depth / 2)))
    else:
        b.add("frame", box(x=side, y=(-0.06, height + 0.05), z=(depth / 2 - board, depth / 2)), mirror="xz")
    if width > 0.9 and b.chance(0.5):
        for _, x in _cells(-width / 2, width / 2, b.count(2, 3))[:-1]:
            b.add("frame", box(x=board, y=(0, height), z=depth).moved(x=x))
    shelf = box(x=width - board, y=board, z=depth - 0.01)
    b.add("shelf", shelf.moved(y=height))
    filled_share = b.pick(0, b.between(0.4, 1))
    for floor, ceiling in _cells(0, height, levels):
        b.add("shelf", shelf.moved(y=floor))
        if b.chance(filled_share):
            x = b.between(board - width / 2, 0)
            for _ in range(b.count(3, 8)):
                spine, top = b.between(0.04, 0.09), floor + (ceiling - floor) * b.between(0.5, 0.85)
                if x + spine < side[0]:
                    b.add("book", box(x=(x, x + spine), y=(floor, top), z=depth * b.between(0.6, 0.85)))
                x += spine + 0.01


def _cells(start: float, end: float, count: int, gap: float = 0) -> list[Range]:
    edges = np.linspace(start, end, count + 1).tolist()
    return [(low + gap / 2, high - gap / 2) for low, high in pairwise(edges)]
