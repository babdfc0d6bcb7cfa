"""Reads a recipe: a shipped one or a user's YAML file, with `--set` changes on top."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
import yaml

from lgcap_tf.errors import InputError
from lgcap_tf.settings import RECIPE_TYPES, Recipe

_FOLDER = Path(__file__).parent / "recipes"

type Sections = dict[str, dict[str, Any]]


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
        return super().construct_mapping(node, deep)


def shipped(dataset: str) -> list[str]:
    return sorted(path.stem for path in (_FOLDER / dataset).glob("*.yaml"))


def load_recipe(dataset: str, name: str, changes: Sequence[str] = ()) -> Recipe:
    """`name` is a shipped recipe or a file. Each of `changes` is `section.key=value`."""
    sections, entries = _read(dataset, name), []
    sections.pop("search", None)
    for change in changes:
        key, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise InputError(f"--set {change}: expected KEY=VALUE, such as training.steps=100")
        entries.append((key, _parse(value, f"--set {change}")))
    _change(dataset, sections, entries, "--set")
    return _checked(dataset, sections, f"recipe {name} with --set" if changes else f"recipe {name}")


def load_search(dataset: str, name: str) -> Any:
    """The `search:` section, unchecked. A file without one has its base's."""
    return _read(dataset, name).get("search")


def full_key(dataset: str, key: str, source: str) -> str:
    """`section.key`. No two sections share a key, so the section may be left out."""
    fields = msgspec.structs.fields(RECIPE_TYPES[dataset])
    known = [f"{section.name}.{name}" for section in fields for name in section.type.__struct_fields__]
    for candidate in known:
        if key in (candidate, candidate.partition(".")[2]):
            return candidate
    hint = "".join(f"; did you mean {match}?" for match in get_close_matches(key, known, n=1))
    raise InputError(f"{source}: unknown recipe key {key}{hint}")


def recipe_text(recipe: Recipe) -> str:
    return yaml.safe_dump(msgspec.to_builtins(recipe), sort_keys=False)


def _read(dataset: str, name: str) -> Sections:
    names = shipped(dataset)
    path = _FOLDER / dataset / f"{name}.yaml" if name in names else Path(name)
    if not path.is_file():
        raise InputError(f"the recipe {name} is neither a file nor one of {', '.join(names)}")
    content = _parse(path.read_bytes(), name)
    if not isinstance(content, dict):
        raise InputError(f"{name}: expected sections such as `model:` and `training:`")
    if name in names and "base" not in content:
        return content
    # A base can be another data set's, as in shapenet/fast.
    owner, _, base = str(content.pop("base", None) or "fast").rpartition("/")
    owner = owner or dataset
    if RECIPE_TYPES.get(owner) is not RECIPE_TYPES[dataset] or base not in shipped(owner):
        raise InputError(f"{name}: base must be one of {', '.join(names)}")

    sections = _read(owner, base)
    if "search" in content:
        sections["search"] = content.pop("search")
    entries: list[tuple[str, Any]] = []
    for outer, inner in content.items():
        if isinstance(inner, dict):
            entries += [(f"{outer}.{key}", value) for key, value in inner.items()]
        elif outer not in sections or inner is not None:
            entries.append((str(outer), inner))
    _change(dataset, sections, entries, name)
    return sections


def _change(dataset: str, sections: Sections, entries: list[tuple[str, Any]], source: str) -> None:
    if any(key.removeprefix("training.") == "steps" for key, _ in entries):
        sections["training"]["epochs"] = None  # or the base's limit would silently cut those steps short
    for key, value in entries:
        section, name = full_key(dataset, key, source).split(".")
        sections[section][name] = value


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from error


def _checked(dataset: str, sections: Sections, source: str) -> Recipe:
    try:
        # Not strict, because YAML reads 1e-3 as a string.
        return msgspec.convert(sections, RECIPE_TYPES[dataset], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {str(error).replace('$.', '')}") from error
