"""Airplanes and vessels. They head along +x, and reach from -1 to 1."""

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.solids import Solid, ball, box, disc, lathe, loft, rod, slab, spread


def airplane(b: Builder) -> None:
    style = b.pick("airliner", "airliner", "fighter", "light")
    radius = b.between(0.07, 0.12) * (1.35 if style == "light" else 1)
    shoulder = b.between(0.3, 0.55) if style == "fighter" else b.between(0.65, 0.8)
    tail_end, nose_end = radius * b.between(0.2, 0.6), radius * (0.5 if style == "light" else 0.1)
    profile = [(tail_end, -1), (radius, b.between(-0.6, 0)), (radius, shoulder)]
    profile += [(0.7 * radius, (1 + shoulder) / 2), (nose_end, 1)]
    b.add("fuselage", lathe(profile, sides=10).turned(z=-90))
    if style != "airliner":
        b.add("fuselage", ball(0.75 * radius).scaled(x=2.5).moved(0.38, 0.7 * radius))

    span, chord, sweep = {
        "airliner": (b.between(0.75, 1.15), b.between(0.3, 0.48), b.between(0.15, 0.55)),
        "fighter": (b.between(0.5, 0.8), b.between(0.6, 1), b.between(0.55, 0.85)),
        "light": (b.between(0.9, 1.35), b.between(0.28, 0.42), b.between(0, 0.12)),
    }[style]
    lead, height = b.between(0.2, 0.45), radius * b.pick(-0.5, -0.5, 0, 0.9)
    wing = _fin(span, chord, sweep, tip=b.between(0.08, 0.2) if style != "light" else 0.75 * chord)
    wing = wing.turned(x=90 - b.between(0, 7))
    levels = [-radius, radius + 0.18] if style == "light" and b.chance(0.3) else [height]
    b.add("wing", *(wing.moved(lead, y) for y in levels), mirror="z")

    rudder_height = b.between(0.22, 0.42)
    rudder = _fin(rudder_height, chord=0.3, sweep=0.22, tip=0.13).moved(x=-0.68)
    b.add("tail", rudder.turned(x=b.pick(0, 0, 25) if style == "fighter" else 0), mirror="z")
    if b.chance(0.85):
        elevator = _fin(b.between(0.25, 0.42), chord=0.22, sweep=0.3 * sweep, tip=0.1).turned(x=90)
        b.add("tail", elevator.moved(-0.8, b.pick(0, 0, 0.9 * rudder_height)), mirror="z")

    blades = box(x=0.02, y=b.between(0.4, 0.6), z=0.05).turned(x=b.between(0, 180))
    if style == "light":
        b.add("propeller", blades.moved(x=1.01), blades.turned(x=90).moved(x=1.01))
    elif style == "airliner":
        engine, propellers = rod((0.14, 0, 0), (-0.14, 0, 0), b.between(0.045, 0.07), 0.7), b.chance(0.25)
        for share in (0.33, 0.62)[: b.count(1, 2)]:
            x, y, z = lead - share * sweep, height - 0.04, share * span
            b.add("engine", engine.moved(x, y, z), mirror="z")
            if propellers:
                b.add("propeller", blades.scaled(y=0.6, z=0.6).moved(x + 0.15, y, z), mirror="z")
    else:
        b.add("engine", rod((0, 0, radius), (-1, 0, 0.7 * radius), 0.6 * radius), mirror="z")
    if b.chance(0.45):
        gear = [disc(0.05, z=0.04, sides=8), rod((0, 0, 0), (0, radius + 0.1, 0), 0.012, sides=4)]
        for x, z in ((0.7, 0), (lead - 0.25, 0.18)):
            b.add("wheel", *(piece.moved(x, -radius - 0.12, z) for piece in gear), mirror="z")


def vessel(b: Builder) -> None:
    style = b.pick("sailing", "sailing", "motor", "steamer", "cargo")
    beam, deck = b.between(0.15, 0.36), b.between(0.14, 0.3)
    stern, bow, sheer = b.between(0.4, 0.95), b.between(0.1, 0.6), b.between(0, 0.1)
    # Each station is its x, half-width and height.
    stations = [(-1.0, stern * beam, deck), (-0.5, beam, deck), (bow, beam, deck)]
    stations += [((bow + 1) / 2, 0.68 * beam, deck + sheer / 2), (1, 0.01, deck + sheer)]
    ribs = [
        [(x, y, -z), (x, y, z), (0.85 * x, 0, 0.55 * z), (0.85 * x, 0, -0.55 * z)] for x, z, y in stations
    ]
    b.add("hull", loft(ribs))
    planks = [[(x, y, -z), (x, y, z), (x, y + 0.01, z), (x, y + 0.01, -z)] for x, z, y in stations]
    b.add("deck", loft(planks).scaled(x=0.95, z=0.86))

    back, front, storeys = {
        "sailing": (b.between(-0.7, -0.4), b.between(-0.2, 0.2), b.count(0, 1)),
        "motor": (b.between(-0.7, -0.3), b.between(0.1, 0.45), b.count(1, 2)),
        "steamer": (b.between(-0.85, -0.5), b.between(0.3, 0.55), b.count(1, 3)),
        "cargo": (-0.88, b.between(-0.55, -0.4), b.count(2, 3)),
    }[style]
    top, storey, rake = deck, b.between(0.08, 0.16), b.between(0, 0.12)
    for level in range(storeys):
        outline = [(back, top), (front, top), (front - rake, top + storey), (back, top + storey)]
        b.add("cabin", slab(outline, z=beam * (1.45 - 0.25 * level)))
        top, back, front = top + storey, back + 0.1 * (front - back), front - 0.15 * (front - back)
    if style in ("steamer", "cargo"):
        funnel = rod((0, top, 0), (-0.03, top + b.between(0.12, 0.28), 0), b.between(0.04, 0.07))
        funnels = b.count(1, 3) if style == "steamer" else 1
        b.add("funnel", *(funnel.moved(x=x) for x in spread(back, front, funnels)))
    if style == "cargo":
        for x in spread(-0.35, 0.6, 3):
            b.add("deck", box(x=0.27, y=(deck, deck + b.between(0.03, 0.2)), z=1.3 * beam).moved(x=x))
    if style == "sailing":
        _rig(b, deck)
    elif b.chance(0.5):
        x = b.between(0, 0.7)
        b.add("mast", rod((x, deck, 0), (x, top + b.between(0.15, 0.45), 0), 0.014))


def _rig(b: Builder, deck: float) -> None:
    masts, square, set_sail = b.pick(1, 1, 2, 3), b.chance(0.3), b.chance(0.85)
    height, boom, swing = b.between(1.1, 1.9) / masts**0.3, 1.05 / masts**0.7, b.between(-30, 30)
    if square:
        sails = [box(x=0.015, y=(low * height, (low + 0.34) * height), z=0.9 - low) for low in (0.18, 0.58)]
    else:
        sails = [
            slab([(0, 0.18), (-boom, 0.18), (-b.pick(0, 0.5) * boom, 0.85 * height), (0, height)], z=0.015)
        ]
    for x in spread(-0.6, 0.9, masts):
        spars = [rod((0, 0, 0), (0, height, 0), 0.018), rod((0, 0.17, 0), (-boom, 0.17, 0), 0.014)]
        b.add("mast", *(spar.turned(y=swing).moved(x, deck) for spar in spars))
        if set_sail:
            b.add("sail", *(sail.turned(y=swing).moved(x, deck) for sail in sails))
    if masts == 1 and set_sail and b.chance(0.6):
        b.add("sail", slab([(0.25, 0.15), (0.97, 0.12), (0.18, 0.9 * height)], z=0.015).moved(y=deck))


def _fin(span: float, chord: float, sweep: float, tip: float) -> Solid:
    """A wing that stands upright, with the front of its root at the origin."""
    return slab([(0, 0), (-chord, 0), (-sweep - tip, span), (-sweep, span)], z=0.025)
