"""For speed.py: the preset in turns with PReFIL, both in float32 and on all the cores."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, product
from pathlib import Path

from serving_setup import generate
from speed_training import PRESET_RECIPE, generated_figures
from timing import Row, Work, duration, in_turns, rate

import lgcap_tf
from lgcap_tf.data.batches import Batches
from lgcap_tf.data.figureqa import find_splits
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.tasks import QuestionAnswerer
from lgcap_tf.train.blueprints import QuestionBlueprint
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.sampling import Sampler
from lgcap_tf.train.trainer import Trainer

FIGURES, STEPS, SINGLES = 1000, 100, 10
TURNS, SINGLE_TURNS = 3, 20  # short turns are noisy, so there are more
# PReFIL is credited with the best of these. On a CPU its own batch of 64 only overflows the caches.
BATCHES, LAYOUTS = (4, 16), ("contiguous_format", "channels_last")

type Peer = Callable[[str, str, int, int], None]  # takes a line of prefil_worker.py's


def rows(folder: Path, sample: Path, clone: Path, python: str) -> Iterator[Row]:
    with _prefil(clone, python) as peer:
        model = lgcap_tf.load("figureqa")
        assert isinstance(model, QuestionAnswerer)
        yield _training(peer, folder)
        yield _latency(peer, model)
        yield _throughput(peer, model, sample)


def _training(peer: Peer, cache: Path) -> Row:
    recipe, split = generated_figures(PRESET_RECIPE, [f"train_figures={FIGURES}"])
    blueprint, settings = QuestionBlueprint(recipe, None), recipe.training
    store = open_store(split, blueprint.preprocessor, cache)
    model = blueprint.build(store, {})
    trainer = Trainer(model.backbone, settings, Devices())
    stream = Sampler(Batches(store, model.preprocessor, model.labels), settings, 0).stream(0, trainer.shares)

    def train() -> None:
        for batches in islice(stream, STEPS):
            trainer.step(batches)

    count = STEPS * settings.images_per_batch * settings.questions_per_image
    ours, theirs, mode = _race(train, count, peer, "train", BATCHES)
    work = f"training questions, `{PRESET_RECIPE}` from its store"
    return work, rate(1, ours), f"{rate(1, theirs)} {mode}", f"{theirs / ours:.0f}×", "200× or more"


def _latency(peer: Peer, model: QuestionAnswerer) -> Row:
    pairs = zip(*generate(SINGLES * (1 + SINGLE_TURNS)), strict=True)

    def answer() -> None:
        for chart, question in islice(pairs, SINGLES):
            model.answer([chart], [question])

    ours, theirs, mode = _race(answer, SINGLES, peer, "answer", (1,), SINGLES, SINGLE_TURNS)
    work = "one question, from PNG bytes and text"
    return work, duration(ours), f"{duration(theirs)} {mode}", f"{theirs / ours:.1f}×", "5× or more"


def _throughput(peer: Peer, model: QuestionAnswerer, sample: Path) -> Row:
    def answer() -> int:
        split, *_ = find_splits(sample).values()
        pairs = ((one.image, asked.text) for one in split.read().items for asked in one.questions)
        return len(model.answer(*zip(*pairs, strict=True)))

    count = answer()
    ours, theirs, mode = _race(answer, count, peer, "answer", BATCHES, 2)
    work = f"the sample's {count:,} questions, from its files"
    return work, rate(1, ours), f"{rate(1, theirs)} {mode}", f"{theirs / ours:.0f}×", "40× or more"


def _race(
    work: Work,
    count: int,
    peer: Peer,
    task: str,
    batches: tuple[int, ...],
    repeats: int = 1,
    turns: int = TURNS,
) -> tuple[float, float, str]:
    """Seconds a question: ours, and PReFIL's in its best mode, which is named."""
    modes = list(product(LAYOUTS, batches))
    works: list[Work] = [work, *(partial(peer, task, *mode, repeats) for mode in modes)]
    ours, *times = in_turns(dict(enumerate(works)), turns).values()
    each = (taken / (batch * repeats) for taken, (_, batch) in zip(times, modes, strict=True))
    theirs, (layout, batch) = min(zip(each, modes, strict=True))
    return ours / count, theirs, f"on ready tensors (batch {batch}, `{layout}`)"


@contextmanager
def _prefil(clone: Path, python: str) -> Iterator[Peer]:
    """In a process of its own, since importing torch after TensorFlow can crash. It ends with its input."""
    command = [python, "-B", str(Path(__file__).with_name("prefil_worker.py")), str(clone)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def wait() -> None:
            if not (process.stdout and process.stdout.readline()):
                raise SystemExit(f"PReFIL has stopped: is it in {clone}, and has {python} got torchvision?")

        def ask(*line: object) -> None:
            print(*line, file=process.stdin, flush=True)
            wait()

        wait()
        yield ask
