"""What furniture stands on. Seats, tables and cabinets share these, so that no style gives one away."""

from lgcap_tf.synthetic.objects.builder import Builder
from lgcap_tf.synthetic.objects.solids import box, lathe, rod


def four_legs(b: Builder, width: float, depth: float, height: float) -> None:
    radius, inset = b.between(0.015, 0.04), b.between(0.04, 0.09)
    x, z, splay = width / 2 - inset, depth / 2 - inset, height * b.pick(0, 0, b.between(0.05, 0.22))
    leg = rod((x, height, z), (x + splay, 0, z + splay), radius, b.between(0.6, 1), sides=b.pick(4, 8))
    b.add("leg", leg, mirror="xz")
    if height > 0.3 and b.chance(0.3):
        y, reach = 0.35 * height, 0.65 * splay
        b.add("leg", rod((x + reach, y, -z - reach), (x + reach, y, z + reach), 0.7 * radius), mirror="x")


def panels(b: Builder, width: float, depth: float, height: float) -> None:
    outside = width / 2 * b.between(0.7, 0.99)
    panel = box(x=(outside - b.between(0.03, 0.09), outside), y=(0, height), z=depth * b.between(0.7, 0.98))
    b.add("leg", panel, mirror="x")


def trestles(b: Builder, width: float, depth: float, height: float) -> None:
    x, z, radius = width / 2 * b.between(0.7, 0.9), 0.45 * depth, b.between(0.015, 0.03)
    if b.chance(0.5):
        b.add("leg", rod((x, 0, z), (x, height, -z), radius, sides=4), mirror="xz")
    else:
        post, foot = rod((x, 0, 0), (x, height, 0), 1.4 * radius), rod((x, 0, -z), (x, 0, z), radius, sides=4)
        b.add("leg", post, foot, mirror="x")
    if b.chance(0.6):
        b.add("leg", rod((-x, height / 2, 0), (x, height / 2, 0), radius, sides=4))


def runners(b: Builder, width: float, depth: float, height: float) -> None:
    x, z, radius = 0.46 * width, 0.44 * depth, b.between(0.012, 0.025)
    b.add("leg", rod((x, 0, -z), (x, 0, z), radius), mirror="x")
    b.add("leg", rod((x, 0, z), (x, height, z), radius), mirror=b.pick("x", "xz"))


def pedestal(b: Builder, width: float, depth: float, height: float) -> None:
    reach, radius = min(width, depth) * b.between(0.3, 0.55), b.between(0.02, 0.06)
    b.add("leg", rod((0, 0.03, 0), (0, height, 0), radius))
    if b.chance(0.5):
        b.add("leg", lathe([(reach, 0), (reach, 0.02), (radius, b.between(0.03, 0.15))], b.pick(4, 14)))
    else:
        toe, toes = rod((0, b.between(0.04, 0.15), 0), (1.2 * reach, 0, 0), 0.02, sides=4), b.count(3, 5)
        b.add("leg", *(toe.turned(y=360 * index / toes) for index in range(toes)))
