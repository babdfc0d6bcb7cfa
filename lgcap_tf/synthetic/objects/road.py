"""Cars, buses and motorcycles. They head along +x, and sizes are in metres."""

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.solids import arc, box, disc, pillow, pipe, rod, slab, spread


def car(b: Builder) -> None:
    nose, width, radius = b.between(1.7, 2.5), b.between(1.55, 1.95), b.between(0.29, 0.46)
    floor = radius * b.between(0.6, 1)
    waist, tail = floor + b.between(0.45, 0.75), -nose
    style = b.pick("saloon", "saloon", "estate", "pickup", "van", "open")
    windscreen = nose * (b.between(0.6, 0.8) if style == "van" else b.between(0.3, 0.52))
    roof = waist + (b.between(0.7, 1.05) if style == "van" else b.between(0.42, 0.68))
    lip = waist - b.between(0.05, 0.25)
    outline = [(tail, floor), (nose, floor), (nose, lip), (windscreen, waist), (tail, waist)]
    b.add("body", slab(outline, z=width))
    hood = [(windscreen, waist), (nose, lip), (nose, lip + 0.04), (windscreen, waist + 0.04)]
    b.add("hood", slab(hood, z=0.88 * width))

    brow = windscreen - b.between(0.25, 0.7)
    if style == "open":
        glass = [(windscreen, waist), (brow, waist + 0.4), (brow - 0.06, waist + 0.4), (brow + 0.1, waist)]
        b.add("window", slab(glass, z=0.88 * width))
        seat = pillow(x=0.22, y=(floor, waist + 0.3), z=(0.08, 0.4 * width), bevel=0.25)
        b.add("body", seat.moved(x=brow - 0.8), mirror="z")
    else:
        back = {"saloon": tail * b.between(0.55, 0.8), "pickup": brow - 1.2}.get(style, tail + 0.03)
        crown = back + (b.between(0.35, 0.7) if style == "saloon" else b.between(0.03, 0.3))
        glass = [(back, waist), (windscreen, waist), (brow, roof), (crown, roof)]
        b.add("window", slab(glass, z=0.88 * width))
        b.add("roof", box(x=(crown - 0.03, brow + 0.03), y=(roof, roof + 0.06), z=0.9 * width))
        z, middle = 0.43 * width, (brow + crown) / 2
        for foot, head in ((windscreen, brow), (middle, middle), (back, crown)):
            b.add("body", rod((foot, waist, z), (head, roof, z), 0.05, sides=4), mirror="z")
        if style == "pickup":
            wall = box(x=(tail, back), y=(waist, waist + 0.2), z=(0.42 * width, 0.5 * width))
            b.add("body", wall, mirror="z")
    if b.chance(0.7):
        b.add("bumper", box(x=(nose - 0.2, nose + 0.12), y=(floor, floor + 0.2), z=1.03 * width), mirror="x")
    axle = nose * b.between(0.55, 0.68)
    _wheels(b, [-axle, axle], radius, width)


def bus(b: Builder) -> None:
    nose, width, radius = b.between(2.7, 6), b.between(2.1, 2.55), b.between(0.42, 0.56)
    floor, storey, decks = 0.8 * radius, b.between(1.8, 2.5), 2 if b.chance(0.15) else 1
    roof, tail = floor + storey * (1.7 if decks == 2 else 1), -nose
    front = nose - (b.between(0.8, 1.4) if b.chance(0.25) else 0)
    b.add("body", pillow(x=(tail, front), y=(floor, roof), z=width, bevel=b.between(0.01, 0.08)))
    if front < nose:
        b.add("body", pillow(x=(front - 0.3, nose), y=(floor, floor + 1), z=0.8 * width, bevel=0.15))
    b.add("roof", box(x=(tail + 0.2, front - 0.2), y=(roof, roof + 0.05), z=0.85 * width))
    if b.chance(0.4):
        b.add("roof", box(x=b.between(1, 2.5), y=(roof, roof + 0.25), z=0.6 * width).moved(b.between(-1, 1)))

    panes = 1 if b.chance(0.2) else round((front - tail) / b.between(1, 1.6))
    pane_width, pane_height = (front - tail - 0.6) / panes - 0.18, storey * b.between(0.28, 0.4)
    for head in (roof - 0.28, roof - 0.28 - 0.8 * storey)[:decks]:
        heights = (head - pane_height, head)
        pane = box(x=pane_width, y=heights, z=width + 0.08)
        b.add("window", *(pane.moved(x=x) for x in spread(tail + 0.3, front - 0.3, panes)))
        b.add("window", box(x=(tail - 0.04, front + 0.04), y=heights, z=0.8 * width))
    door = box(x=b.between(0.7, 1.1), y=(floor + 0.1, floor + 0.85 * storey), z=(0, width / 2 + 0.06))
    b.add("door", *(door.moved(x=x) for x in (front - 0.8, -0.15 * nose)[: b.count(0, 2)]))
    axle = nose * b.between(0.52, 0.68)
    _wheels(b, [-axle, axle] + ([2.3 * radius - axle] if b.chance(0.2) else []), radius, width)


def motorcycle(b: Builder) -> None:
    axle, radius, tyre = b.between(0.6, 0.9), b.between(0.22, 0.36), b.between(0.04, 0.085)
    saddle, head = b.between(0.68, 0.88), (axle - b.between(0.2, 0.45), b.between(0.9, 1.1))
    if b.chance(0.5):
        wheel = [disc(radius, z=2 * tyre)]
    else:
        spoke = box(x=2 * radius - tyre, y=0.025, z=0.025)
        wheel = [pipe(arc(radius - tyre, 0, 360, steps=14), tyre, sides=6)]
        wheel += [spoke.turned(z=angle) for angle in (0, 60, 120)]
    b.add("wheel", *(piece.moved(axle, radius) for piece in wheel), mirror="x")

    fork, swing_arm = (
        rod((axle, radius, 0.09), (*head, 0.06), 0.025),
        rod((-axle, radius, 0.1), (0, 0.35, 0.1), 0.03),
    )
    b.add("frame", fork, swing_arm, rod((-axle, radius, 0.1), (-0.3, saddle, 0.08), 0.025), mirror="z")
    b.add("frame", pipe([(-0.4, saddle), (-0.2, 0.28), (0.25, 0.28), head], 0.035))
    if b.chance(0.5):
        guard = pipe(arc(radius + 0.05, 30, 150), 0.025, sides=4).scaled(z=3.5)
        b.add("frame", guard.moved(axle, radius), mirror="x")
    seat = pillow(x=(-axle * b.between(0.7, 1.2), 0), y=b.between(0.08, 0.18), z=0.28, bevel=0.3)
    b.add("seat", seat.turned(z=-b.between(0, 12)).moved(y=saddle))
    if b.chance(0.25):  # a scooter, with its engine under the seat
        b.add("engine", pillow(x=(-axle, -0.05), y=(0.3, saddle - 0.03), z=0.36, bevel=0.25))
        b.add("frame", slab([(head[0] - 0.12, 0.25), (head[0] + 0.05, 0.25), head], z=0.42))
    else:
        b.add("engine", pillow(x=0.55, y=(0.25, b.between(0.5, 0.7)), z=b.between(0.2, 0.42), bevel=0.15))
        tank = pillow(x=(-0.03, head[0]), y=b.between(0.18, 0.3), z=b.between(0.24, 0.38), bevel=0.3)
        b.add("tank", tank.turned(z=10).moved(y=saddle))
        if b.chance(0.6):
            b.add("engine", rod((0, 0.28, 0.19), (-axle - 0.15, 0.4, 0.19), 0.03, taper=1.8))
    grip = (head[0] - b.between(0, 0.2), head[1] + b.between(0, 0.2), b.between(0.28, 0.42))
    b.add("handlebar", rod((*head, 0), grip, 0.025), mirror="z")


def _wheels(b: Builder, axles: list[float], radius: float, width: float) -> None:
    wheel = disc(radius, z=(width / 2 - 0.25, width / 2 + b.between(0.03, 0.12)), sides=12)
    b.add("wheel", *(wheel.moved(x, radius) for x in axles), mirror="z")
