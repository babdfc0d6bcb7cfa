"""The process in which stanza runs, since PyTorch and TensorFlow can crash a process that they share.

It is run as a script, with `parse FOLDER` or `download FOLDER`, and speaks one JSON value a line. Its first
line is null once it is ready, or why it is not. `parse` then answers each list of sentences with their heads
and tags.
"""

import json
import os
import sys
import threading
import time
from typing import Any

# The parser reads lemmas. Words arrive split, so neither the tokenizer's model nor mwt is loaded.
MODELS = ("pos", "lemma", "depparse")
# The character models pad a whole batch to its longest text.
MAX_LETTERS = 100
CONNECT_SECONDS = 10


def download(folder: str) -> None:
    import requests
    import stanza
    from stanza.resources.common import DEFAULT_RESOURCES_URL

    # Stanza's own request has no time limit, and hangs behind a firewall that drops packets.
    if "://" in DEFAULT_RESOURCES_URL:
        requests.head(DEFAULT_RESOURCES_URL, timeout=CONNECT_SECONDS)
    stanza.download("en", folder, processors=",".join(MODELS))


def load(folder: str) -> Any:
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    # Threads that spin as they wait make parsing many times slower when other work shares the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import stanza

    return stanza.Pipeline(
        "en",
        folder,
        processors=["tokenize", *MODELS],
        tokenize_pretokenized=True,
        download_method=None,
        use_gpu=False,  # TensorFlow reserves all of a GPU's memory.
    )


def parse(pipeline: Any, sentences: list[list[str]]) -> list[tuple[list[int], list[str]]]:
    document = pipeline([[word[:MAX_LETTERS] for word in words] for words in sentences])
    return [
        ([word.head for word in sentence.words], [word.upos for word in sentence.words])
        for sentence in document.sentences
    ]


def exit_with(parent: int) -> None:
    """The end of the input would be noticed only between batches."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main(command: str, folder: str) -> None:
    threading.Thread(target=exit_with, args=[os.getppid()], daemon=True).start()
    # Stanza's optional libraries import TensorFlow if they find it.
    sys.modules["tensorflow"] = None  # type: ignore[assignment]
    # Whatever a library prints goes to the log, not among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(value: object) -> None:
        print(json.dumps(value), file=replies, flush=True)

    try:
        pipeline = {"download": download, "parse": load}[command](folder)
    except Exception as error:
        reply(f"{type(error).__name__}: {error}")
        return
    reply(None)
    for line in sys.stdin:
        reply(parse(pipeline, json.loads(line)))


if __name__ == "__main__":
    main(*sys.argv[1:])
