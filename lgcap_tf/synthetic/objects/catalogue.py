"""Each category's design and the names of its parts."""

from collections.abc import Callable

from lgcap_tf.synthetic.objects import craft, furniture, handheld, household, road, seating
from lgcap_tf.synthetic.objects.builder import Assembly, Builder

_DESIGNS: dict[str, tuple[Callable[[Builder], None], str]] = {
    "airplane": (craft.airplane, "fuselage wing tail engine propeller wheel"),
    "bathtub": (household.bathtub, "basin rim faucet leg"),
    "bench": (seating.bench, "seat back leg arm"),
    "bookshelf": (furniture.bookshelf, "shelf frame book"),
    "bottle": (household.bottle, "body neck cap label"),
    "bus": (road.bus, "body wheel window roof door"),
    "cabinet": (furniture.cabinet, "body door drawer handle leg"),
    "car": (road.car, "body wheel window roof hood bumper"),
    "chair": (seating.chair, "seat back leg arm"),
    "clock": (household.clock, "face hand frame base pendulum"),
    "faucet": (household.faucet, "spout handle base"),
    "guitar": (handheld.guitar, "body neck head string"),
    "knife": (handheld.knife, "blade handle guard"),
    "lamp": (household.lamp, "shade base pole bulb"),
    "laptop": (household.laptop, "screen keyboard base"),
    "motorcycle": (road.motorcycle, "wheel seat handlebar engine tank frame"),
    "rifle": (handheld.rifle, "barrel stock trigger sight magazine"),
    "sofa": (seating.sofa, "seat back arm cushion leg"),
    "table": (furniture.table, "tabletop leg drawer shelf"),
    "vessel": (craft.vessel, "hull deck mast sail cabin funnel"),
}

PARTS = {category: tuple(parts.split()) for category, (_, parts) in _DESIGNS.items()}


def assemble(category: str, seed: str) -> Assembly:
    design, _ = _DESIGNS[category]
    builder = Builder(PARTS[category], seed)
    design(builder)
    return builder.finish()
