"""nltk's WordNet reader, made to open a plain copy of the database. Importing this module imports nltk."""

import io
from pathlib import Path
from typing import Any

import nltk.data
from nltk.corpus.reader.wordnet import WordNetCorpusReader

# The lexicographer files in the order of their numbers, from lexnames(5WN). Debian leaves that file out.
_NOUN_FILES = """Tops act animal artifact attribute body cognition communication event feeling food group
location motive object person phenomenon plant possession process quantity relation shape state substance
time"""
_VERB_FILES = """body change cognition communication competition consumption contact creation emotion motion
perception possession social stative weather"""
_LEXNAMES = (
    *("adj.all", "adj.pert", "adv.all"),
    *(f"noun.{name}" for name in _NOUN_FILES.split()),
    *(f"verb.{name}" for name in _VERB_FILES.split()),
    "adj.ppl",
)


class EnglishWordNet(WordNetCorpusReader):
    def __init__(self, database: Path) -> None:
        """`database` is a folder, or a zip file with a folder `wordnet` in it."""
        # nltk reads only under its data path, and this is its way to allow another place.
        if str(database) not in nltk.data.path:
            nltk.data.path.append(str(database))
        if database.is_dir():
            root = nltk.data.FileSystemPathPointer(str(database))
        else:
            root = nltk.data.ZipFilePathPointer(str(database), "wordnet/")
        # None would draw a warning that there are no other languages.
        super().__init__(root, omw_reader=False)
        # nltk opens these on first use. A missing one should fail now.
        for file in ("data.noun", "data.verb", "data.adv", "cntlist.rev"):
            self.open(file).close()

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{number} {name} 0\n" for number, name in enumerate(_LEXNAMES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Only other languages need this map, which is slow and reads a second WordNet from nltk's data."""
