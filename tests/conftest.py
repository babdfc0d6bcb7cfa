import io

import keras
import msgspec
import numpy as np
import pytest
from PIL import Image

from lgcap_tf.cli import main
from lgcap_tf.language.tokenizer import tokenize
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw
from lgcap_tf.synthetic.figures.questions import TEMPLATES
from lgcap_tf.tasks import QuestionAnswerer
from lgcap_tf.tasks.preprocessor import new_preprocessor
from lgcap_tf.train.recipe_files import load_recipe


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def new_model():
    """Makes an untrained model with FigureQA's vocabulary, from a recipe's name and `--set` changes."""
    texts = [template.format("", "") for template in TEMPLATES] + [colour.name for colour in COLOURS]
    vocabulary = sorted({word.decode() for word in tokenize(texts).flat_values.numpy()})

    def make(recipe_name="tiny", *changes):
        keras.utils.set_random_seed(0)
        recipe = load_recipe("figureqa", recipe_name, changes)
        preprocessor = new_preprocessor(recipe).with_vocabulary(vocabulary)
        return QuestionAnswerer(preprocessor, msgspec.to_builtins(recipe.model), ["no", "yes"])

    return make


@pytest.fixture(scope="session")
def model(new_model):
    return new_model()


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.keras"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def figures():
    return list(GeneratedSplit("validation1", 8, seed=7).figures())


@pytest.fixture(scope="session")
def charts(figures):
    def png(figure):
        file = io.BytesIO()
        Image.fromarray(np.array(draw(figure))).save(file, "PNG")
        return file.getvalue()

    return [png(figure) for figure, _ in figures]


@pytest.fixture(scope="session")
def questions(figures):
    return [facts[2 * index % len(facts)].text for index, (_, facts) in enumerate(figures)]


@pytest.fixture(scope="session")
def official_layout(tmp_path_factory):
    """A small generated data set as files. Copy it before changing it."""
    root = tmp_path_factory.mktemp("data") / "figureqa"
    assert main(["generate", "--dataset", "figureqa", "--out", str(root), "--count", "30"]) == 0
    return root


@pytest.fixture
def lgcap(capsys):
    """Runs the command in this process, and returns its exit status, output and last line of errors."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return status, out, (err.splitlines() or [""])[-1]

    return run
