"""Peak memory and time of reading a question file of the size of CLEVR's training split.

A few thousand generated questions stand in turn, each time with another text. The images are hard links.

python benchmarks/clevr_reader.py [--scratch FOLDER]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from lgcap_tf.synthetic.scenes.dataset import GeneratedSplit, image_keys, write_records
from lgcap_tf.synthetic.scenes.programs import ANSWERS, program_to_official

QUESTIONS, IMAGES, FILE_BYTES = 699_989, 70_000, 713 * 10**6
LINKS_A_FILE = 1000
READ = """
import re, sys, time
from pathlib import Path
from lgcap_tf.data.clevr import find_splits

started = time.monotonic()
images, examples = find_splits(Path(sys.argv[1]))["train"].read()
questions = sum(len(example.questions) for example in examples)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
print(f"{questions:,} questions about {images:,} images: {time.monotonic() - started:.0f} s "
      f"({time.process_time():.0f} s of CPU), peak memory {peak * 1024 / 1e6:.0f} MB")
"""


def records() -> Iterator[dict[str, Any]]:
    split = GeneratedSplit("train", 300, seed=0)
    samples = [
        {
            "question": asked.text,
            "program": program_to_official(asked.meaning.program()),
            "answer": ANSWERS[asked.answers[0]],
        }
        for asked in split.questions(split.scenes())
    ]
    # Programs are drawn longer or shorter as needed, so that the file ends at the official size.
    samples.sort(key=lambda sample: len(json.dumps(sample)))
    short, long = cycle(samples[: len(samples) // 2]), cycle(samples[-len(samples) // 5 :])
    written = 0
    for number in range(QUESTIONS):
        sample = next(long if written < FILE_BYTES * number / QUESTIONS else short)
        keys = image_keys("train", number * IMAGES // QUESTIONS) | {"question_index": number}
        record = keys | sample | {"question": f"{number}: {sample['question']}"}
        written += len(json.dumps(record)) + len(",\n")
        yield record


def write_data(root: Path) -> None:
    (root / "images/train").mkdir(parents=True)
    images = (root / "images/train" / image_keys("train", index)["image_filename"] for index in range(IMAGES))
    for first in images:
        first.touch()  # the reader does not open it
        for link in islice(images, LINKS_A_FILE):
            link.hardlink_to(first)
    write_records(root, "train", "questions", records())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="where the files are written, and then removed")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().scratch) as folder:
        write_data(Path(folder))
        (file,) = Path(folder).glob("questions/*")
        print(f"{file.name}: {file.stat().st_size / 1e6:.0f} MB", flush=True)
        subprocess.run([sys.executable, "-c", READ, folder], check=True)


if __name__ == "__main__":
    main()
