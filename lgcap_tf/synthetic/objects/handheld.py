"""Knives, rifles and guitars: long, flat and about 1 in length. They point along +x and share their poses."""

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.solids import Point, ball, box, disc, pillow, pipe, rod, slab, spread


def knife(b: Builder) -> None:
    grip, girth = b.between(0.22, 0.5), b.between(0.022, 0.045)
    length, half = 1 - grip, b.between(0.025, 0.075)
    style = b.pick("kitchen", "kitchen", "dagger", "curved", "cleaver")
    outline: list[Point]
    if style == "kitchen":
        edge = girth - 2 * half
        outline = [
            (0, girth),
            (0, edge),
            (0.55 * length, edge),
            (0.85 * length, edge + half),
            (length, girth),
        ]
    elif style == "dagger":
        taper = length * b.between(0.4, 0.85)
        outline = [(0, half), (0, -half), (taper, -0.8 * half), (length, 0), (taper, 0.8 * half)]
    elif style == "curved":
        outline = [(0.6 * length, 0.7 * half), (0, 0.7 * half), (0, -0.7 * half), (0.6 * length, -1.2 * half)]
        outline += [(0.85 * length, 0), (length, 2 * half)]
    else:
        outline = [(0, girth), (0, -2 * half), (length, -2.3 * half), (length, girth)]
    b.add("blade", slab(outline, z=0.012))
    if b.chance(0.5):
        b.add("handle", rod((0, 0, 0), (-grip, 0, 0), girth, taper=b.between(0.8, 1.3)))
    else:
        handle = pillow(x=(-grip, 0.01), y=2.2 * girth, z=1.3 * girth, bevel=0.25)
        b.add("handle", handle.turned(z=b.between(0, 10)))
    if b.chance(0.5):
        b.add("guard", box(x=b.between(0.02, 0.04), y=2 * half + b.between(0.04, 0.14), z=2 * girth))
    if style == "dagger" and b.chance(0.6):
        b.add("handle", ball(1.4 * girth).moved(x=-grip))
    _pose(b)


def rifle(b: Builder) -> None:
    butt, breech, fore_end = -b.between(0.2, 0.34), b.between(0.15, 0.28), b.between(0.3, 0.52)
    drop, half, width = b.between(0.09, 0.17), b.between(0.022, 0.04), b.between(0.03, 0.05)
    b.add("barrel", rod((0, 0.01, 0), (1 + butt, 0.01, 0), b.between(0.008, 0.016)))
    b.add("barrel", box(x=(0, breech), y=2 * half, z=width))
    b.add("stock", box(x=(breech, fore_end), y=(-half, 0.6 * half), z=1.1 * width))
    if b.chance(0.75):
        comb = b.between(-0.02, half)
        b.add("stock", slab([(0, -half), (0, half), (butt, comb), (butt, comb - drop)], z=width))
    else:
        b.add("stock", pipe([(0, 0.01), (butt, 0.01), (butt, 0.02 - drop), (0, -half)], 0.011, sides=4))
    b.add(
        "trigger", pipe([(0.06, -half), (0.07, -half - 0.035), (0.12, -half - 0.035), (0.13, -half)], 0.006)
    )
    if b.chance(0.6):
        b.add("stock", box(x=0.045, y=(-0.13, 0), z=0.8 * width).turned(z=-20).moved(x=0.05))
    if b.chance(0.65):
        magazine = box(x=b.between(0.04, 0.07), y=(-b.between(0.08, 0.2), 0), z=0.7 * width)
        b.add("magazine", magazine.turned(z=b.between(0, 20)).moved(x=0.17))
    if b.chance(0.5):
        y = half + 0.035
        scope = rod((0, y, 0), (b.between(0.16, 0.28), y, 0), 0.016, taper=1.4)
        b.add("sight", scope, box(x=(0.06, 0.12), y=(0, y), z=0.015))
    if b.chance(0.6):
        b.add("sight", box(x=0.015, y=(0, 0.055), z=0.012).moved(x=0.94 + butt))
    _pose(b)


def guitar(b: Builder) -> None:
    length, half, depth = b.between(0.36, 0.52), b.between(0.11, 0.19), b.between(0.035, 0.12)
    if b.chance(0.15):
        outline = [(-0.7 * length, 0), (-length, -half), (0.03, -0.03), (0.03, 0.03), (-length, half)]
        b.add("body", slab(outline, z=(-0.04, 0)))
    else:
        lower, upper = 0.33 * length, 0.25 * length
        hips = disc(1, z=(-depth, 0), sides=16).scaled(x=lower, y=half).moved(x=lower - length)
        shoulders = disc(1, z=(-depth, 0)).scaled(x=upper, y=half * b.between(0.6, 0.85)).moved(x=-upper)
        b.add("body", hips, shoulders)
        if depth < 0.07:
            horn = slab(
                [(-upper, 0.02), (-upper, 0.8 * half), (b.between(0.03, 0.09), 0.6 * half)], (-depth, 0)
            )
            b.add("body", horn, mirror=b.pick("", "y"))
    nut, neck = 0.88 - length, b.between(0.04, 0.062)
    b.add("neck", box(x=(-0.25 * length, nut), y=neck, z=(-0.022, 0.008)))
    head = [
        (nut, neck / 2),
        (nut, -neck / 2),
        (nut + 0.04, -0.85 * neck),
        (nut + 0.13, -neck * b.between(0, 0.9)),
    ]
    b.add("head", slab([*head, (nut + 0.13, 0.8 * neck)], z=(-0.022, 0)))
    if b.chance(0.8):
        bridge = -0.75 * length
        string = box(x=(bridge, nut), y=0.005, z=(0.008, 0.013))
        b.add("string", *(string.moved(y=y) for y in spread(-neck / 2, neck / 2, 4)))
        b.add("string", box(x=0.025, y=2 * neck, z=(0, 0.015)).moved(x=bridge))
    _pose(b)


def _pose(b: Builder) -> None:
    if b.chance(0.4):
        b.pose(pitch=b.between(-10, 25))
    elif b.chance(0.3):
        b.pose(roll=-b.between(45, 90))
    else:
        b.pose(pitch=b.between(55, 90))
