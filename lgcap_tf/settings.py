"""The typed sections of a recipe. docs/training.md says what each key means."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Size = Annotated[int, Meta(ge=1, le=4096)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Variant = Literal["none", "unary", "learned", "parser"]  # the rows of Table 4


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings that rejects unknown keys."""


class GeneratorSettings(Section, frozen=True):
    train_figures: Count
    validation_figures: Count
    question_rounds: Size
    worn_share: Share
    seed: Annotated[int, Meta(ge=0)]


class ImageSettings(Section, frozen=True):
    stem: Literal["cnn", "colour"]
    size: Annotated[int, Meta(ge=32, le=1024)] = 256
    colours: Annotated[int, Meta(ge=2, le=128)] = 16
    strips: Annotated[int, Meta(ge=4, le=256, multiple_of=4)] = 32


class LanguageSettings(Section, frozen=True):
    max_words: Annotated[int, Meta(ge=1, le=128)]
    prune: bool
    keep_colour_words: bool


class ModelSettings(Section, frozen=True):
    embedding_size: Size
    gru_units: Size
    fusion_width: Size
    layers: Annotated[int, Meta(ge=1, le=32)]
    capsules: Annotated[int, Meta(ge=1, le=64)]
    capsule_width: Size
    kernel_size: Literal[1, 3, 5]
    skip: bool
    tied_start: bool
    routing: Variant
    routing_hidden: Size
    mean_field_iterations: Annotated[int, Meta(ge=0, le=32)]
    head_width: Size
    head_hidden: Size
    outline_width: Size = 96


class TrainingSettings(Section, frozen=True):
    steps: Count
    images_per_batch: Size
    questions_per_image: Size
    learning_rate: Annotated[float, Meta(gt=0, le=1)]
    beta_2: Annotated[float, Meta(gt=0, lt=1)]
    warmup_steps: Annotated[int, Meta(ge=0)]
    decay_share: Share
    weight_decay: Weight
    l2: Weight
    grounding: Weight
    validate_every: Count
    patience: Count | None
    xla: bool


class ObjectSettings(Section, frozen=True):
    """The generator of 3D objects. The counts are for each category."""

    train_objects: Count
    train_views: Annotated[int, Meta(ge=1, le=8)]
    validation_objects: Count
    test_objects: Count
    seed: Annotated[int, Meta(ge=0)]


class ShapeNetSettings(Section, frozen=True):
    """What is taken from a ShapeNet folder."""

    categories: Literal["default", "all"]
    models_per_class: Count | None
    source: Literal["auto", "screenshots", "renders", "meshes"]


class Recipe(Section, frozen=True):
    generator: GeneratorSettings
    image: ImageSettings
    language: LanguageSettings
    model: ModelSettings
    training: TrainingSettings

    def __post_init__(self) -> None:
        if self.training.grounding and self.image.stem != "colour":
            raise ValueError("the grounding loss needs the colour stem: set training.grounding to 0")
