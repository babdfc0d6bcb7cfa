"""A folder of very small stanza models, laid out as stanza.download("en") lays out the real ones.

The training runs this file as a script, so that PyTorch and TensorFlow stay in separate processes.
There are no assertions here to rewrite: PYTEST_DONT_REWRITE
"""

import hashlib
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Like the real English models, these need word vectors and a character model for each direction.
DEPENDENCIES = ("pretrain", "forward_charlm", "backward_charlm")
MODELS = ("pos", "lemma", "depparse")


@pytest.fixture(scope="session")
def stanza_dir(tmp_path_factory):
    """Copy it before changing it."""
    return build(tmp_path_factory.mktemp("stanza"))


def constructed_trees(count, seed):
    """`count` trees of each family of questions."""
    from lgcap_tf.language.parser.questions import FAMILIES

    rng = random.Random(seed)
    return [family(rng, ["thing"]) for family in FAMILIES for _ in range(count)]


def build(folder):
    with tempfile.TemporaryDirectory() as work:
        for split, trees in {"train": constructed_trees(300, 0), "dev": constructed_trees(10, 1)}.items():
            Path(work, f"{split}.conllu").write_text("".join(map(_conllu, trees)))
            text = "".join(" ".join(word.form for word in tree) + "\n" for tree in trees)
            Path(work, f"{split}.txt").write_text(text)
        subprocess.run([sys.executable, "-P", __file__, folder.absolute()], cwd=work, check=True, timeout=300)

    english = {"lang_name": "English", "packages": {"default": dict.fromkeys(["tokenize", *MODELS], "small")}}
    for name in (*MODELS, *DEPENDENCIES):
        md5 = hashlib.md5((folder / "en" / name / "small.pt").read_bytes()).hexdigest()
        english[name] = {"small": {"md5": md5}}
    for name in ("pos", "depparse"):
        english[name]["small"]["dependencies"] = [
            {"model": need, "package": "small"} for need in DEPENDENCIES
        ]
    (folder / "resources.json").write_text(json.dumps({"en": english}))
    return folder


def _conllu(tree):
    rows = (
        f"{index}\t{form}\t{form}\t{tag}\t{tag}\t_\t{head}\t{relation}\t_\t_\n"
        for index, (form, tag, head, relation) in enumerate(tree, 1)
    )
    return "".join(rows) + "\n"


def _train(folder):
    import torch
    from stanza.models import charlm, lemmatizer, parser, tagger
    from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab

    torch.set_num_threads(1)
    torch.manual_seed(0)
    files = {name: str(folder / "en" / name / "small.pt") for name in (*MODELS, *DEPENDENCIES)}

    def run(trainer, name, options, *more):
        place = ["--save_dir", str(Path(files[name]).parent), "--save_name", "small.pt"]
        trainer.main(["--shorthand", "en_small", "--cpu", *place, *options.split(), *more])

    vocabulary = PretrainedWordVocab(sorted(set(Path("train.txt").read_text().split())), lower=True)
    Pretrain(vocab=vocabulary, emb=torch.randn(len(vocabulary), 16)).save(files["pretrain"])
    for direction in ("forward", "backward"):
        run(
            charlm,
            f"{direction}_charlm",
            f"--direction {direction} --train_file dev.txt --eval_file dev.txt --epochs 1 --batch_size 8 "
            "--char_emb_dim 8 --char_hidden_dim 8 --cutoff 0 --no_checkpoint",
        )

    data = "--train_file train.conllu --eval_file dev.conllu"
    run(lemmatizer, "lemma", f"{data} --dict_only --output_file lemmas.conllu")
    network = (
        f"{data} --lang en --hidden_dim 32 --num_layers 1 --deep_biaff_hidden_dim 32 --word_emb_dim 16 "
        "--tag_emb_dim 8 --transformed_dim 16 --dropout 0 --word_dropout 0.1 --optim adam --lr 0.02 "
        "--augment_nopunct 0 --charlm --charlm_shorthand en_small"
    )
    inputs = ["--wordvec_pretrain_file", files["pretrain"]]
    inputs += ["--charlm_forward_file", files["forward_charlm"]]
    inputs += ["--charlm_backward_file", files["backward_charlm"]]
    run(tagger, "pos", f"{network} --batch_size 16 --max_steps 50 --eval_interval 50", *inputs)
    steps = "--batch_size 250 --max_steps 100 --eval_interval 100 --no_checkpoint"
    run(parser, "depparse", f"{network} {steps}", *inputs)


if __name__ == "__main__":
    _train(Path(sys.argv[1]))
