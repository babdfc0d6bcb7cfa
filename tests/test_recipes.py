import pytest

from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES
from lgcap_tf.train.recipe_files import load_recipe, recipe_text, shipped


def test_the_paper_recipe_has_section_4_2s_sizes():
    recipe = load_recipe("figureqa", "paper")
    model, training = recipe.model, recipe.training
    assert (model.layers, model.capsules, model.capsule_width, model.fusion_width) == (6, 8, 16, 128)
    assert (model.embedding_size, model.gru_units, model.head_width, model.head_hidden) == (
        200,
        512,
        512,
        1024,
    )
    assert (recipe.image.size, recipe.language.max_words, recipe.language.prune) == (256, 11, True)
    assert (training.images_per_batch, training.questions_per_image, training.grounding) == (64, 1, 0)
    assert (training.learning_rate, training.l2) == (1e-4, 1e-5)


@pytest.mark.parametrize(
    ("dataset", "name"), [(data, name) for data in RECIPE_TYPES for name in shipped(data)]
)
def test_every_shipped_recipe_reads_back_the_same(dataset, name, tmp_path):
    (tmp_path / "recipe.yaml").write_text(recipe_text(load_recipe(dataset, name)))
    assert load_recipe(dataset, str(tmp_path / "recipe.yaml")) == load_recipe(dataset, name)


def test_a_changed_recipe_reads_back_the_same(tmp_path):
    recipe = load_recipe("figureqa", "fast", ["training.learning_rate=1e-5", "routing=none"])
    (tmp_path / "recipe.yaml").write_text(recipe_text(recipe))
    assert load_recipe("figureqa", str(tmp_path / "recipe.yaml")) == recipe
    assert (recipe.training.learning_rate, recipe.model.routing) == (1e-5, "none")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_needs_only_what_it_changes(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_text(
        "base: tiny\ntraining:\nmodel:\n  layers: 5\n", encoding, newline="\r\n"
    )
    assert load_recipe("figureqa", str(tmp_path / "mine.yaml")) == load_recipe(
        "figureqa", "tiny", ["layers=5"]
    )


@pytest.mark.parametrize(
    ("content", "change", "message"),
    [
        (
            "model:\n  layer: 2",
            "steps=1",
            r"mine\.yaml: unknown recipe key model\.layer; did you mean model\.layers",
        ),
        ("model: {layers: 2}\nmodel: {skip: no}", "steps=1", "line 2 repeats the key model"),
        ("model: [", "steps=1", r"mine\.yaml: not valid YAML"),
        ("steps: !!python/object/apply:os.getcwd []", "steps=1", "not valid YAML"),
        ("base: tiny", "model.steps=1", r"unknown recipe key model\.steps"),
        ("base: tiny", "steps=0", r"training\.steps"),
        ("base: tiny", "routing=dynamic", r"model\.routing"),
        ("base: tiny", "steps", "expected KEY=VALUE"),
        ("base: paper", "grounding=1", "needs the colour stem"),
        ("base: tiny", "feature_dropout=0.1", "needs the resnet stem"),
        ("base: tiny", "length_bands=[5]", "needs model.looks"),
        ("base: tiny", "looks=true", "needs the resnet stem"),
    ],
)
def test_mistakes_are_named_in_one_line(tmp_path, content, change, message):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError, match=message) as error:
        load_recipe("figureqa", str(tmp_path / "mine.yaml"), [change])
    assert "\n" not in str(error.value)


def test_asking_for_steps_lifts_the_limit_on_epochs():
    assert load_recipe("images", "fast").training.epochs == 40
    assert load_recipe("images", "fast", ["steps=9000"]).training.epochs is None
    assert load_recipe("images", "fast", ["epochs=3", "training.steps=9000"]).training.epochs == 3
