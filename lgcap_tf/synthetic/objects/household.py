"""Lamps, faucets, bottles, clocks, bathtubs and laptops. Each is about 1 across or high."""

import numpy as np

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.solids import (
    Solid,
    arc,
    ball,
    box,
    disc,
    joined,
    lathe,
    loft,
    pillow,
    pipe,
    rod,
    slab,
    spread,
)


def lamp(b: Builder) -> None:
    style = b.pick("table", "table", "floor", "desk", "pendant")
    radius, height = b.between(0.17, 0.36), b.between(0.2, 0.42)
    if style in ("floor", "desk"):
        radius, height = 0.6 * radius, 0.6 * height
    shade, bulb, pole = _shade(b, radius, height), ball(0.3 * radius), b.between(0.01, 0.025)
    if style == "pendant":
        b.add("base", lathe([(0.03, 0.95), (b.between(0.06, 0.14), 1)]))
        b.add("pole", rod((0, 0.1, 0), (0, 1, 0), 0.6 * pole))
    else:
        _foot(b, radius=b.between(0.1, 0.22))
        x, y, tilt = 0.0, 1 - height, 0.0
        if style == "desk":
            x, y, tilt = b.between(0.3, 0.55), b.between(0.5, 0.7), b.between(0, 45)
            crown = (x - height * np.sin(np.radians(tilt)), y + height * np.cos(np.radians(tilt)))
            jointed = [(0, 0), (-b.between(0, 0.2), 0.48), crown]
            curved = [(0, 0), *arc(crown[0] / 2, 180, 0, centre=(crown[0] / 2, crown[1]))]
            b.add("pole", pipe(b.pick(jointed, curved), pole))
        else:
            b.add("pole", rod((0, 0, 0), (0, y, 0), pole))
        if style == "table" and b.chance(0.55):
            belly = radius * b.between(0.3, 0.65)
            vase = [
                (0.5 * belly, 0),
                (belly, y * b.between(0.2, 0.5)),
                (0.8 * belly, 0.65 * y),
                (pole, 0.9 * y),
            ]
            b.add("base", lathe(vase))
        shade, bulb = shade.turned(z=tilt).moved(x, y), bulb.moved(x, y)
    b.add("shade", shade)
    if b.chance(0.7):
        b.add("bulb", bulb)


def faucet(b: Builder) -> None:
    style = b.pick("gooseneck", "gooseneck", "straight", "straight", "wall")
    radius, sides = b.between(0.03, 0.07), b.pick(4, 10, 10)
    height, reach, trunk = b.between(0.4, 0.85), b.between(0.35, 0.7), radius * b.between(1.1, 1.8)
    if style == "gooseneck":
        path = [(0, 0), *arc(reach / 2, 180, b.between(-10, 50), centre=(reach / 2, height))]
        b.add("spout", pipe(path, 0.8 * radius, sides))
        height *= b.between(0.3, 0.6)
    else:
        y = height * b.between(0.6, 0.85)
        lip = y + b.between(-0.03, 0.2)
        b.add(
            "spout",
            pipe([(0, y), (reach - 0.08, lip), (reach, lip - 0.03), (reach, lip - 0.12)], radius, sides),
        )
    if style == "wall":
        y, half = 0.7 * height, b.between(0.25, 0.42)
        b.add("base", rod((0, y, -half), (0, y, half), trunk, sides=sides))
        b.add("base", rod((0, y, 0.6 * half), (-0.2, y, 0.6 * half), radius, taper=2), mirror="z")
        b.add("handle", _tap(b, radius).turned(x=90).moved(0, y, half), mirror="z")
        return
    b.add("base", rod((0, 0, 0), (0, height, 0), trunk, sides=sides))
    if b.chance(0.45):
        half = b.between(0.22, 0.38)
        b.add("base", pillow(x=3 * trunk, y=(0, 0.05), z=2 * half + 0.2, bevel=0.3))
        b.add("handle", _tap(b, radius).moved(0, 0.04, half), mirror="z")
    else:
        _foot(b, radius=trunk * b.between(1.2, 2.2))
        if style == "gooseneck":
            b.add("handle", _tap(b, radius).turned(x=80).moved(y=0.7 * height))
        else:
            lever = box(x=(-trunk, b.between(0.2, 0.38)), y=0.04, z=1.5 * trunk)
            b.add("handle", lever.turned(z=b.between(5, 35)).moved(y=height + 0.03))


def bottle(b: Builder) -> None:
    radius, shoulder = b.between(0.11, 0.28), b.between(0.42, 0.76)
    throat = min(shoulder + b.between(0.06, 0.25), 0.9)
    neck = radius * b.between(0.22, 0.5)
    sides, flatness = b.pick(14, 14, 14, 4), b.pick(1, 1, 1, b.between(0.5, 0.8))
    foot, waist = b.pick((0.92, 1.0), (0.92, 1.0), (0.92, 0.82), (0.6, 1.15))
    profile = [
        (foot * radius, 0),
        (radius, 0.12 * shoulder),
        (waist * radius, shoulder / 2),
        (radius, shoulder),
    ]
    profile += [(0.75 * radius, (shoulder + throat) / 2), (0.9 * neck, throat)]
    b.add("body", lathe(profile, sides).scaled(z=flatness))
    b.add("neck", lathe([(neck, shoulder), (neck, throat), (0.88 * neck, 1)]))
    if b.chance(0.75):
        cap = neck * b.between(1.05, 1.4)
        b.add("cap", lathe([(cap, b.between(0.88, 0.96)), (cap, 1.02)]))
    if waist == 1 and b.chance(0.8):
        low, high = shoulder * b.between(0.15, 0.4), shoulder * b.between(0.65, 0.95)
        b.add("label", lathe([(1.03 * radius, low), (1.03 * radius, high)], sides).scaled(z=flatness))


def clock(b: Builder) -> None:
    style = b.pick("wall", "wall", "alarm", "mantel", "stand", "tall")
    radius, sides = 0.3, b.pick(20, 20, 20, 4, 8)
    depth = b.between(0.05, 0.14) if style in ("wall", "stand") else b.between(0.18, 0.4)
    rim, front = radius * b.between(1.08, 1.3), depth / 2
    b.add("frame", disc(rim, z=depth, sides=sides))
    b.add("face", disc(radius, z=(0, front + 0.012), sides=sides))
    for length in (0.6 * radius, 0.9 * radius):
        hand = box(x=b.between(0.022, 0.04), y=(-0.03, length), z=(front, front + 0.04))
        b.add("hand", hand.turned(z=b.between(0, 360)))
    if b.chance(0.6):
        mark, marks = box(x=0.025, y=(0.8 * radius, radius), z=(front, front + 0.025)), b.pick(4, 12)
        b.add("frame", *(mark.turned(z=angle) for angle in range(0, 360, 360 // marks)))

    if style == "alarm":
        b.add("base", rod((0.4 * rim, -0.6 * rim, 0), (0.8 * rim, -1.25 * rim, 0), 0.035), mirror="x")
        b.add("frame", ball(0.13).scaled(y=0.6).moved(y=1.15 * rim).turned(z=32), mirror="x")
    elif style == "mantel":
        half = rim * b.between(1.1, 2)
        b.add(
            "frame", slab([(-half, -rim), (half, -rim), (0.9 * rim, 0.2), (-0.9 * rim, 0.2)], z=0.95 * depth)
        )
        b.add("base", box(x=2.1 * half, y=(-rim - 0.08, -rim), z=depth + 0.08))
    elif style == "stand":
        floor = -rim - b.between(0.1, 0.7)
        b.add("base", rod((0, floor, 0), (0, -radius - 0.02, 0), b.between(0.025, 0.05)))
        b.add("base", lathe([(b.between(0.18, 0.32), floor - 0.04), (0.1, floor + 0.03)]))
    elif style == "tall":
        floor, width = -b.between(1.3, 2.6), rim * b.between(1.4, 2)
        b.add("frame", box(x=width, y=(floor, 0), z=0.95 * depth))
        b.add("base", box(x=2.2 * rim, y=(floor, floor + b.between(0.1, 0.5)), z=depth + 0.1))
    if style == "tall" or (style == "wall" and b.chance(0.35)):
        y, z = -rim - b.between(0.3, 0.6), front if style == "tall" else 0
        pendulum = [box(x=0.03, y=(y, -rim), z=0.04), disc(b.between(0.07, 0.13), z=0.06).moved(y=y)]
        b.add("pendulum", *(piece.moved(z=z) for piece in pendulum))


def bathtub(b: Builder) -> None:
    width, height, wall = b.between(0.4, 0.75), b.between(0.22, 0.4), b.between(0.025, 0.07)
    oval = _rounded(squareness=b.pick(2, 3, 5, 12))
    built_in = b.chance(0.4)
    outer, foot = (_rounded(squareness=40), 1.0) if built_in else (oval, b.between(0.68, 0.92))
    outer, inner = outer * (0.5, 0, width / 2), oval * (0.5 - wall, 0, width / 2 - wall)
    up = np.array([0, height, 0])
    outside = [foot * outer, (0.7 + 0.3 * foot) * outer + 0.4 * up, outer + up]
    b.add("basin", loft([*outside, inner + up, 0.88 * inner + 0.4 * up, 0.65 * inner + 0.1 * up]))
    if b.chance(0.75):
        lip, overhang = np.array([0, b.between(0.01, 0.03), 0]), b.between(1, 1.07)
        band = [inner + up, overhang * outer + up, overhang * outer + up + lip, inner + up + lip, inner + up]
        b.add("rim", loft(band, closed=False))
    if not built_in and b.chance(0.6):
        x, z = 0.3 * foot, 0.28 * foot * width
        b.add("leg", rod((x, 0.03, z), (1.15 * x, -b.between(0.06, 0.12), 1.25 * z), 0.035, 0.6), mirror="xz")
    if b.chance(0.65):
        bend = arc(0.05, 180, 0, centre=(0.05, b.between(0.05, 0.2)), steps=4)
        b.add("faucet", pipe([(0, 0), *bend], 0.016).moved(wall / 2 - 0.5, height))


def laptop(b: Builder) -> None:
    depth, thickness = b.between(0.58, 0.8), b.between(0.02, 0.06)
    b.add("base", pillow(x=1, y=(-thickness, 0), z=(0, depth), bevel=0.2))
    width, keys = b.between(0.78, 0.92), (0.08 * depth, b.between(0.52, 0.68) * depth)
    rows = b.pick(1, 4, 5)
    row = box(x=width, y=(0, 0.01), z=(keys[1] - keys[0]) / rows - 0.02)
    b.add("keyboard", *(row.moved(z=z) for z in spread(*keys, rows)))
    if b.chance(0.75):
        b.add("keyboard", box(x=b.between(0.2, 0.35), y=(0, 0.005), z=(0.73 * depth, 0.94 * depth)))
    lean, bezel, height = b.between(-25, 45), b.between(0.02, 0.07), depth * b.between(0.9, 1.02)
    b.add("screen", box(x=1, y=(0, height), z=(-thickness * b.between(0.4, 0.8), 0)).turned(x=-lean))
    b.add("base", *(edge.turned(x=-lean) for edge in _bezel(height, bezel)), mirror="x")


def _bezel(height: float, width: float) -> list[Solid]:
    """The right half of a screen's border."""
    spans = [((0.5 - width, 0.5), (0, height)), ((0, 0.5), (0, width)), ((0, 0.5), (height - width, height))]
    return [box(x, y, z=(0, 0.006)) for x, y in spans]


def _shade(b: Builder, radius: float, height: float) -> Solid:
    style = b.pick("cone", "cone", "drum", "dome", "globe")
    if style == "globe":
        return ball(1).scaled(0.8 * radius, 0.6 * height, 0.8 * radius).moved(y=0.5 * height)
    if style == "dome":
        return lathe(arc(1, 0, 85, steps=4)).scaled(radius, height, radius)
    top = radius * (b.between(0.25, 0.7) if style == "cone" else b.between(0.85, 1))
    return lathe(
        [(radius, 0), (top, height), (0.9 * top, height), (0.8 * top, height / 2)], b.pick(14, 14, 4)
    )


def _foot(b: Builder, radius: float) -> None:
    profile = [(radius, 0), (radius, b.between(0.015, 0.05)), (0.2 * radius, b.between(0.05, 0.1))]
    b.add("base", lathe(profile, sides=b.pick(14, 14, 4)))


def _tap(b: Builder, radius: float) -> Solid:
    """A knob, a cross or a lever on an upright stem."""
    height = b.between(0.12, 0.22)
    bar = box(x=0.24, y=0.04, z=0.04)
    grip = b.pick([ball(1.6 * radius)], [bar, bar.turned(y=90)], [bar.moved(x=0.09)])
    return joined([rod((0, 0, 0), (0, height, 0), radius, 0.7), *(piece.moved(y=height) for piece in grip)])


def _rounded(squareness: float) -> np.ndarray:
    """A ring in x and z: the unit circle at 2, and ever more like a square above."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.stack([np.cos(angles), np.zeros_like(angles), np.sin(angles)], axis=1)
    return ring / np.linalg.norm(ring, ord=squareness, axis=1, keepdims=True)
