"""Chairs, benches and sofas. They face +z, and differ mostly in width and padding. Sizes are in metres."""

from typing import NamedTuple

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.legs import four_legs, panels, pedestal, runners, trestles
from lgcap_tf.synthetic.objects.solids import arc, box, lathe, pillow, rod, slab, spread


class Seat(NamedTuple):
    width: float
    depth: float
    top: float
    thickness: float

    @property
    def bottom(self) -> float:
        return self.top - self.thickness


def chair(b: Builder) -> None:
    if b.chance(0.2):
        seat = Seat(b.between(0.5, 0.85), b.between(0.5, 0.7), b.between(0.38, 0.5), b.between(0.12, 0.3))
        _padded_seat(b, seat)
        _padded_back(b, seat, height=b.between(0.35, 0.7))
        if b.chance(0.8):
            _padded_arms(b, seat)
        four_legs(b, seat.width, seat.depth, seat.bottom)
        return
    seat = Seat(b.between(0.4, 0.72), b.between(0.4, 0.56), b.between(0.36, 0.65), b.between(0.03, 0.1))
    if b.chance(0.2):
        b.add("seat", lathe([(0.55, seat.bottom), (0.55, seat.top)]).scaled(x=seat.width, z=seat.depth))
    else:
        _hard_seat(b, seat, slatted=b.chance(0.15))
    _hard_back(b, seat, height=b.between(0.3, 0.7))
    if b.chance(0.4):
        _open_arms(b, seat)
    legs = b.pick(four_legs, four_legs, four_legs, pedestal, pedestal, runners, panels, trestles)
    legs(b, seat.width, seat.depth, seat.bottom)


def bench(b: Builder) -> None:
    seat = Seat(b.between(0.9, 2.1), b.between(0.32, 0.55), b.between(0.34, 0.5), b.between(0.03, 0.12))
    _hard_seat(b, seat, slatted=b.chance(0.5))
    if b.chance(0.72):
        _hard_back(b, seat, height=b.between(0.25, 0.55))
    if b.chance(0.45):
        _open_arms(b, seat)
    b.pick(four_legs, four_legs, panels, trestles, runners)(b, seat.width, seat.depth, seat.bottom)


def sofa(b: Builder) -> None:
    seat = Seat(b.between(0.95, 2.2), b.between(0.52, 0.85), b.between(0.32, 0.44), b.between(0.12, 0.3))
    _padded_seat(b, seat)
    height = b.between(0.3, 0.55)
    _padded_back(b, seat, height)
    if b.chance(0.85):
        b.pick(_padded_arms, _padded_arms, _padded_arms, _open_arms)(b, seat)
    if b.chance(0.8):
        b.pick(four_legs, four_legs, runners)(b, seat.width, seat.depth, seat.bottom)
    if b.chance(0.7):
        places, leaning = max(round(seat.width / b.between(0.55, 0.8)), 2), b.chance(0.6)
        width = 0.97 * seat.width / places
        flat = pillow(x=width, y=(0, b.between(0.07, 0.14)), z=seat.depth, bevel=0.3)
        upright = pillow(x=width, y=(0.05, height + 0.05), z=0.14, bevel=0.3).turned(x=-14)
        for x in spread(-seat.width / 2, seat.width / 2, places):
            b.add("cushion", flat.moved(x, seat.top, 0.02))
            if leaning:
                b.add("cushion", upright.moved(x, seat.top, 0.12 - seat.depth / 2))
    if seat.width > 1.5 and b.chance(0.25):
        corner = (seat.width / 2 - 0.65, seat.width / 2)
        chaise = pillow(x=corner, y=(seat.bottom, seat.top), z=(0, b.between(0.8, 1.2)), bevel=0.15)
        b.add("seat", chaise.scaled(x=b.pick(-1, 1)))


def _hard_seat(b: Builder, seat: Seat, slatted: bool) -> None:
    slats = b.count(3, 5) if slatted else 1
    depth = seat.depth / slats * (0.75 if slatted else 1)
    slat = box(x=seat.width, y=(seat.bottom, seat.top), z=depth)
    b.add("seat", *(slat.moved(z=z) for z in spread(-seat.depth / 2, seat.depth / 2, slats)))


def _padded_seat(b: Builder, seat: Seat) -> None:
    b.add("seat", pillow(x=seat.width, y=(seat.bottom, seat.top), z=seat.depth, bevel=b.between(0.02, 0.25)))


def _hard_back(b: Builder, seat: Seat, height: float) -> None:
    half, thickness = seat.width / 2, b.between(0.025, 0.06)
    pieces = [box(x=0.04, y=(0, height), z=0.8 * thickness).moved(x=x) for x in (0.03 - half, half - 0.03)]
    style = b.pick("panel", "rails", "spindles", "arched")
    if style == "panel":
        pieces.append(box(x=seat.width, y=(height * b.between(0, 0.6), height), z=thickness))
    elif style == "rails":
        rails = b.count(2, 4)
        rail = box(x=seat.width, y=height / rails * b.between(0.35, 0.65), z=thickness)
        pieces += [rail.moved(y=y) for y in spread(0.15 * height, 1.1 * height, rails)]
    elif style == "spindles":
        spindle = box(x=b.between(0.02, 0.05), y=(0, height), z=0.02)
        pieces += [spindle.moved(x=x) for x in spread(-half, half, round(seat.width / b.between(0.1, 0.18)))]
        pieces.append(box(x=seat.width, y=(height - b.between(0.04, 0.12), height), z=thickness))
    else:
        outline = [(x * half, height * (0.7 + 0.3 * y)) for x, y in arc(1, 0, 180)]
        pieces = [slab([*outline, (-0.85 * half, 0), (0.85 * half, 0)], z=thickness)]
    lean = b.between(0, 18)
    b.add("back", *(piece.turned(x=-lean).moved(y=seat.top, z=0.03 - seat.depth / 2) for piece in pieces))


def _padded_back(b: Builder, seat: Seat, height: float) -> None:
    thickness, bevel = b.between(0.08, 0.22), b.between(0.05, 0.35)
    back = pillow(x=seat.width, y=(0, seat.thickness + height), z=(-thickness, 0), bevel=bevel)
    b.add("back", back.turned(x=-b.between(0, 12)).moved(y=seat.bottom, z=0.04 - seat.depth / 2))


def _open_arms(b: Builder, seat: Seat) -> None:
    x, y, z = seat.width / 2, seat.top + b.between(0.15, 0.27), seat.depth / 2
    rest = box(x=b.between(0.04, 0.08), y=0.035, z=(-z - 0.02, z - 0.02)).moved(x, y)
    b.add("arm", rest, rod((x, seat.bottom, z - 0.06), (x, y, z - 0.06), 0.018), mirror="x")


def _padded_arms(b: Builder, seat: Seat) -> None:
    inside, width, top = seat.width / 2 - 0.02, b.between(0.08, 0.24), seat.top + b.between(0.14, 0.34)
    back, front = -seat.depth / 2 - 0.08, seat.depth / 2 + 0.01
    arm = pillow(x=(inside, inside + width), y=(seat.bottom, top), z=(back, front), bevel=b.between(0, 0.3))
    b.add("arm", arm, mirror="x")
    if b.chance(0.3):
        x = inside + 0.6 * width
        b.add("arm", rod((x, top - 0.04, back), (x, top - 0.04, front + 0.01), 0.65 * width), mirror="x")
