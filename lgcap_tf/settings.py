"""The typed sections of a recipe. docs/training.md says what each key means."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, to_builtins

Size = Annotated[int, Meta(ge=1, le=4096)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
Variant = Literal["none", "unary", "learned", "parser"]  # the rows of Cao et al.'s Table 4


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings that rejects unknown keys."""


class FigureSettings(Section, frozen=True):
    """The generator of figures."""

    train_figures: Count
    validation_figures: Count
    question_rounds: Size
    worn_share: Share
    seed: Annotated[int, Meta(ge=0)]
    curve_repeats: Size = 1


class SceneSettings(Section, frozen=True):
    """The generator of CLEVR's scenes."""

    train_scenes: Count
    validation_scenes: Count
    questions_per_scene: Size  # in training; the other splits have CLEVR's 10
    scenes_per_question: Size  # in training, one wording is asked of about this many scenes
    most_objects: Annotated[int, Meta(ge=3, le=10)]
    scene_width: Annotated[int, Meta(ge=48, le=1920, multiple_of=3)]  # the height is two thirds of it
    seed: Annotated[int, Meta(ge=0)]


class ImageSettings(Section, frozen=True):
    stem: Literal["cnn", "colour", "resnet"]
    size: Annotated[int, Meta(ge=32, le=1024)] = 256
    colours: Annotated[int, Meta(ge=2, le=128)] = 16
    strips: Annotated[int, Meta(ge=4, le=256, multiple_of=4)] = 32
    height: Annotated[int, Meta(ge=32, le=1024)] | None = None  # if it differs from `size`
    resnet: str = "timm/resnet101.tv_in1k"
    resnet_stage: Literal[2, 3, 4, 5] = 4


class LanguageSettings(Section, frozen=True):
    max_words: Annotated[int, Meta(ge=1, le=128)]
    prune: bool
    keep_colour_words: bool
    parser: Literal["builtin", "stanza"] = "builtin"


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
    strip_width: Size = 32
    grounded: bool = False
    shared_positions: bool = False
    looks: bool = False
    routing_floor: Share = 0


class TrainingSettings(Section, frozen=True):
    steps: Count
    images_per_batch: Size
    learning_rate: Annotated[float, Meta(gt=0, le=1)]
    beta_2: Annotated[float, Meta(gt=0, lt=1)]
    warmup_steps: Annotated[int, Meta(ge=0)]
    decay_share: Share
    weight_decay: Weight
    l2: Weight
    validate_every: Count
    patience: Count | None
    xla: bool | Literal["auto"]
    epochs: Count | None = None
    pieces: Size = 1
    optimizer: Literal["adam", "muon"] = "adam"
    group_images: Size = 8
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    checkpoint_seconds: Annotated[float, Meta(ge=0)] = 60

    def __post_init__(self) -> None:
        if self.images_per_batch % self.pieces:
            raise ValueError(
                f"{self.images_per_batch} images_per_batch do not make {self.pieces} equal pieces"
            )

    @property
    def group_size(self) -> int:
        """`group_images`, or the next size that cuts a piece into equal groups."""
        piece = self.images_per_batch // self.pieces
        return next((size for size in range(self.group_images, piece) if piece % size == 0), piece)


class QuestionTraining(TrainingSettings, frozen=True, kw_only=True):
    questions_per_image: Size
    grounding: Weight
    feature_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0
    length_bands: tuple[Size, ...] = ()
    short_share: Share = 0


class ClassifierTraining(TrainingSettings, frozen=True, kw_only=True):
    reconstruction: Weight
    shift: Annotated[int, Meta(ge=0, le=256)]
    mirror: bool

    questions_per_image: ClassVar[int] = 1  # its class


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


class SquareSettings(Section, frozen=True):
    size: Annotated[int, Meta(ge=16, le=512)]


class KnowledgeSettings(Section, frozen=True):
    vectors: str
    max_parts: Annotated[int, Meta(ge=1, le=1024)]
    shuffle_parts: bool = False


class CapsuleSettings(Section, frozen=True):
    variant: Literal["capsnet", "two-layer", "word-concat", "attention"]  # the rows of Feng et al.'s Table 1
    channels: Annotated[tuple[Size, ...], Meta(min_length=1, max_length=32)]
    strides: tuple[Literal[1, 2, 3, 4], ...]
    kernel_size: Annotated[int, Meta(ge=1, le=15)]
    padding: Literal["valid", "same"]
    batch_norm: bool
    primary_types: Size
    primary_width: Size
    key_width: Size
    part_width: Size
    class_width: Size
    iterations: Annotated[int, Meta(ge=1, le=32)]
    gamma: Annotated[float, Meta(ge=1)]
    decoder: bool

    def __post_init__(self) -> None:
        if len(self.strides) != len(self.channels) + 1:
            raise ValueError("strides needs one entry more than channels, for the primary capsules")


class QuestionRecipe(Section, frozen=True):
    image: ImageSettings
    language: LanguageSettings
    model: ModelSettings
    training: QuestionTraining

    def __post_init__(self) -> None:
        if self.training.grounding and self.image.stem != "colour" and not self.model.looks:
            raise ValueError(
                "the grounding loss needs the colour stem or model.looks: set training.grounding to 0"
            )
        if self.model.grounded and self.image.stem == "colour" and self.training.group_size < 2:
            raise ValueError("model.grounded is learned from groups of 2 images or more: set it to false")
        if self.training.feature_dropout and self.image.stem != "resnet":
            raise ValueError("training.feature_dropout needs the resnet stem")
        if self.training.length_bands and not self.model.looks:
            raise ValueError("training.length_bands needs model.looks, whose weights fit any length")
        if self.model.looks and self.image.stem != "resnet":
            raise ValueError("model.looks needs the resnet stem")


class FigureRecipe(QuestionRecipe, frozen=True):
    generator: FigureSettings


class SceneRecipe(QuestionRecipe, frozen=True):
    generator: SceneSettings


class ClassifierRecipe(Section, frozen=True):
    generator: ObjectSettings
    shapenet: ShapeNetSettings
    image: SquareSettings
    knowledge: KnowledgeSettings
    model: CapsuleSettings
    training: ClassifierTraining

    def __post_init__(self) -> None:
        cells = self.image.size
        for stride in self.model.strides if self.model.padding == "valid" else ():
            cells = (cells - self.model.kernel_size) // stride + 1
        if cells < 1:
            raise ValueError(f"the convolutions leave nothing of an image.size of {self.image.size}")


type Recipe = QuestionRecipe | ClassifierRecipe
RECIPE_TYPES: dict[str, type[Recipe]] = {
    "figureqa": FigureRecipe,
    "clevr": SceneRecipe,
    "clevr-cogent": SceneRecipe,
    "vqa": QuestionRecipe,
    "shapenet": ClassifierRecipe,
    "images": ClassifierRecipe,
}


def flat_settings(sections: Any) -> dict[str, Any]:
    """A recipe, or some of its sections by name, as plain values under `section.key`."""
    plain = to_builtins(sections)
    return {f"{section}.{key}": value for section, values in plain.items() for key, value in values.items()}
