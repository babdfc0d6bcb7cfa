"""Stanza's English tagger and parser, on our words, in a process of their own and behind a cache."""

import importlib.util
import json
import os
import runpy
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path
from tqdm import tqdm

from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, source_digest
from lgcap_tf.language import stanza_worker
from lgcap_tf.language.parser.treebank import MAX_WORDS, TAGS

BATCH_SIZE = 512

_WORKER = Path(stanza_worker.__file__)
_TAG_INDEX = {tag: index for index, tag in enumerate(TAGS)}
_REMEDY = (
    'run pip install "lgcap-tf[stanza]" (in a clone, ".[stanza]"), then stanza.download("en") in Python, and '
    "name a folder other than stanza's default with --stanza-dir DIR; or train with --parser builtin"
)


class StanzaParser:
    """Parses each distinct sentence once. Threads may share it.

    Without `model_dir` it uses stanza's default folder, and downloads English there if that is missing.
    Without `cache_dir`, parses are kept until `close`.
    """

    def __init__(self, model_dir: Path | None = None, cache_dir: Path | None = None) -> None:
        self._model_dir = None if model_dir is None else Path(model_dir).expanduser().absolute()
        self._cache_dir = None if cache_dir is None else Path(cache_dir).absolute()
        self._lock = threading.RLock()
        self._fingerprint: str | None = None
        self._cache: _Cache | None = None
        self._worker: _Worker | None = None

    def parse(self, sentences: Sequence[Sequence[str]]) -> list[tuple[list[int], list[int]]]:
        """Each sentence's heads, counted from 1 with 0 for the root, and its tags, which index TAGS."""
        # Sentences and parses are held as JSON, which takes a fraction of the memory of lists.
        keys = [_key(words) for words in sentences]
        distinct = [key for key in dict.fromkeys(keys) if key != "[]"]
        parses = {"[]": "[[], []]"}
        with self._lock:
            parses |= self._open_cache().get(distinct) if distinct else {}
        missing = sorted((key for key in distinct if key not in parses), key=len)
        short = len(missing) <= BATCH_SIZE
        with tqdm(
            desc="parsing with stanza", total=len(missing), unit=" questions", mininterval=1, disable=short
        ) as progress:
            for batch in batched(missing, BATCH_SIZE):
                parses |= self._parse_batch(batch)
                progress.update(len(batch))
        return [(heads, tags) for heads, tags in (json.loads(parses[key]) for key in keys)]

    def fingerprint(self) -> str:
        """A digest of the model files in use, wherever they lie."""
        with self._lock:
            if self._fingerprint is None:
                self._fingerprint = digest(block for file in self._obtain_models() for block in _sample(file))
            return self._fingerprint

    def close(self) -> None:
        """Ends the process. A later call starts another."""
        with self._lock:
            for resource in (self._worker, self._cache):
                if resource is not None:
                    resource.close()
            self._worker = self._cache = self._fingerprint = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _parse_batch(self, keys: Sequence[str]) -> dict[str, str]:
        with self._lock:
            cache = self._open_cache()
            known = cache.get(keys)  # Another thread or process may have parsed some by now.
            missing = [key for key in keys if key not in known]
            if not missing:
                return known
            if self._worker is None or self._worker.closed:
                self._worker = _Worker("parse", self._folder())
            parsed = {
                key: json.dumps([heads, [_TAG_INDEX.get(tag, _TAG_INDEX["X"]) for tag in tags]])
                for key, (heads, tags) in zip(missing, self._worker.ask(missing), strict=True)
            }
            cache.put(parsed)
            return known | parsed

    def _open_cache(self) -> _Cache:
        if self._cache is None:
            name = digest([self.fingerprint(), _stanza_versions()["__version__"], source_digest(_WORKER)])
            self._cache = _Cache(self._cache_dir / f"stanza-{name}.sqlite" if self._cache_dir else None)
        return self._cache

    def _folder(self) -> Path:
        """The default is worked out as stanza does it, because asking would take a process."""
        version = _stanza_versions()["__resources_version__"]
        default = user_cache_path("stanza", "StanfordNLP", version) / "resources"
        return self._model_dir or Path(os.environ.get("STANZA_RESOURCES_DIR", default))

    def _obtain_models(self) -> list[Path]:
        folder = self._folder()
        try:
            return _model_files(folder)
        except InputError:
            if self._model_dir is not None:
                raise
        print(f"Downloading stanza's English models to {folder}", file=sys.stderr)
        _Worker("download", folder).close()
        return _model_files(folder)


class _Worker:
    """A running stanza_worker.py that is ready for questions."""

    def __init__(self, command: str, folder: Path) -> None:
        resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        self._log = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            # -P keeps the script's neighbours from shadowing the modules that stanza imports.
            [sys.executable, "-P", _WORKER, command, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            process_group=0,  # Ctrl-C is for the parent to act on.
        )
        resources.callback(_end, self._process)
        if problem := self._exchange(b""):
            self.close()
            action = "be downloaded to" if command == "download" else "be loaded from"
            raise InputError(
                f"stanza's English models cannot {action} {folder} ({_brief(problem)}): {_REMEDY}"
            )

    @property
    def closed(self) -> bool:
        return not self.close.alive

    def ask(self, keys: list[str]) -> list[tuple[list[int], list[str]]]:
        return self._exchange(f"[{','.join(keys)}]\n".encode())

    def _exchange(self, request: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            with suppress(BrokenPipeError):
                self._process.stdin.write(request)
                self._process.stdin.flush()
            reply = self._process.stdout.readline()
            if not reply.endswith(b"\n"):
                raise ChildProcessError(f"stanza's process {self._cause_of_death()}")
            return json.loads(reply)
        except BaseException:
            self.close()  # After an interruption, its next reply would answer the wrong request.
            raise

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        status = self._process.returncode
        if status is not None and status < 0:
            return f"was killed by signal {-status}"
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"failed: {_brief(last_line)}"


class _Cache:
    """Parses by sentence, both as JSON. Without a path, SQLite uses a temporary file."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        with self._naming_the_file():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path or "", timeout=600, check_same_thread=False)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS parses (sentence TEXT PRIMARY KEY, parse TEXT) WITHOUT ROWID"
            )

    def get(self, keys: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        with self._naming_the_file():
            for batch in batched(keys, BATCH_SIZE):
                slots = ",".join("?" * len(batch))
                found.update(
                    self._database.execute(f"SELECT * FROM parses WHERE sentence IN ({slots})", batch)
                )
        return found

    def put(self, parses: dict[str, str]) -> None:
        with self._naming_the_file(), self._database:
            self._database.executemany("INSERT OR IGNORE INTO parses VALUES (?, ?)", parses.items())

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            place = self._path or "a temporary file"
            raise InputError(f"stanza's parses cannot be kept in {place}: {error}") from error


def _key(words: Sequence[str]) -> str:
    if isinstance(words, str) or not all(isinstance(word, str) and word for word in words):
        raise InputError(f"a sentence must be a list of non-empty strings, not {words!r:.80}")
    if len(words) > MAX_WORDS:
        raise InputError(f"a sentence may have at most {MAX_WORDS} words")
    return json.dumps(list(words), separators=(",", ":"))


def _stanza_versions() -> dict[str, str]:
    """Reads stanza's version file alone: importing the package would import PyTorch."""
    spec = importlib.util.find_spec("stanza")
    if spec is None or spec.origin is None:
        raise InputError(f"stanza is not installed: {_REMEDY}")
    return runpy.run_path(str(Path(spec.origin).with_name("_version.py")))


def _model_files(folder: Path) -> list[Path]:
    """The default English models that resources.json names, with their word vectors and character models."""
    index = folder / "resources.json"
    files = [index]
    try:
        english = json.loads(index.read_bytes())["en"]
        for model in stanza_worker.MODELS:
            package = english["packages"]["default"][model]
            if package != "identity":  # The lemmatizer that copies words has no file.
                needs = [
                    {"model": model, "package": package},
                    *english[model][package].get("dependencies", []),
                ]
                files += [folder / "en" / need["model"] / f"{need['package']}.pt" for need in needs]
    except FileNotFoundError, NotADirectoryError:
        pass
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{index} does not list stanza's English models: {_REMEDY}") from error
    for file in files:
        if not file.is_file():
            raise InputError(f"stanza's English models need {file}, which is missing: {_REMEDY}")
    return list(dict.fromkeys(files[1:]))


def _sample(path: Path, blocks: int = 64, block_size: int = 1 << 16) -> Iterator[bytes | str]:
    """A file's size and evenly spread blocks, which are all of it up to 4 MiB. Training changes them all."""
    size = path.stat().st_size
    yield str(size)
    with path.open("rb") as file:
        for start in range(0, size, max(block_size, size // blocks)):
            file.seek(start)
            yield file.read(block_size)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _brief(message: str) -> str:
    return textwrap.shorten(message, 200, placeholder=" ...")
