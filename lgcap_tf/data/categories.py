"""The 20 default categories. The paper does not list its own; these meet its rule."""

# ShapeNet's name for each, and its id there, which is a WordNet 3.0 noun offset.
CATEGORIES = {
    "airplane": "02691156",
    "bathtub": "02808440",
    "bench": "02828884",
    "bookshelf": "02871439",
    "bottle": "02876657",
    "bus": "02924116",
    "cabinet": "02933112",
    "car": "02958343",
    "chair": "03001627",
    "clock": "03046257",
    "faucet": "03325088",
    "guitar": "03467517",
    "knife": "03624134",
    "lamp": "03636649",
    "laptop": "03642806",
    "motorcycle": "03790512",
    "rifle": "04090263",
    "sofa": "04256520",
    "table": "04379243",
    "vessel": "04530566",
}
