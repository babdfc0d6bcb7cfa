"""Reads a pretrained ResNet as timm publishes it: `config.json` and `model.safetensors`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from lgcap_tf.errors import InputError
from lgcap_tf.hub import hub_file
from lgcap_tf.images.resnet import FrozenConv, ResNet

_FILES = ("config.json", "model.safetensors")
_ADVICE = f"--set image.resnet=FOLDER, where the folder holds a timm ResNet's {' and '.join(_FILES)}"
_ARCHITECTURES = {  # blocks in each stage, and whether they are bottlenecks
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
_EPSILON = 1e-5  # of PyTorch's batch norm

_Spread = Annotated[float, msgspec.Meta(gt=0)]


class _Pretraining(msgspec.Struct):
    mean: tuple[float, float, float]
    std: tuple[_Spread, _Spread, _Spread]


class _Config(msgspec.Struct):
    architecture: str
    pretrained_cfg: _Pretraining


def is_repository(source: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) and not Path(source).exists()


def load_resnet(source: str, stage: int) -> ResNet:
    """The network up to conv`stage`. `source` is a folder, or a repository on the Hugging Face hub."""
    from safetensors import SafetensorError, safe_open

    config = _read_config(_find(source, _FILES[0]), source)
    depths, bottleneck = _ARCHITECTURES[config.architecture]
    resnet = ResNet(depths[: stage - 1], bottleneck, name="resnet")
    resnet.mean.assign(config.pretrained_cfg.mean)
    resnet.std.assign(config.pretrained_cfg.std)
    weights = _find(source, _FILES[1])
    try:
        with safe_open(weights, "numpy") as tensors:
            for conv, conv_name, norm_name in _named_convs(resnet):
                conv.set_weights(_fold(tensors, conv_name, norm_name))
    except (SafetensorError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot read {weights} as a {config.architecture}: {cause}") from error
    return resnet


def _find(source: str, name: str) -> Path:
    if is_repository(source):
        return hub_file(source, name, _ADVICE)
    path = Path(source).expanduser() / name
    if not path.is_file():
        raise InputError(f"there is no {path}: use a repository such as timm/resnet50.a1_in1k, or {_ADVICE}")
    return path


def _read_config(path: Path, source: str) -> _Config:
    try:
        config = msgspec.json.decode(path.read_bytes(), type=_Config)
    except msgspec.DecodeError as error:
        raise InputError(f"{source} is not a timm model: {path.name}: {error}") from error
    if config.architecture not in _ARCHITECTURES:
        raise InputError(f"{source} is a {config.architecture}; these are read: {', '.join(_ARCHITECTURES)}")
    return config


def _named_convs(resnet: ResNet) -> Iterator[tuple[FrozenConv, str, str]]:
    """Each convolution, with timm's names for it and for its batch norm."""
    yield resnet.first, "conv1", "bn1"
    names = [f"layer{stage}.{at}" for stage, depth in enumerate(resnet.depths, 1) for at in range(depth)]
    for name, block in zip(names, resnet.blocks, strict=True):
        for place, conv in enumerate(block.convs, 1):
            yield conv, f"{name}.conv{place}", f"{name}.bn{place}"
        if block.shortcut:
            yield block.shortcut, f"{name}.downsample.0", f"{name}.downsample.1"


def _fold(tensors: Any, conv: str, norm: str) -> list[np.ndarray]:
    """The kernel and bias that do the work of a convolution and its batch norm."""
    gain, shift, mean, variance = (
        tensors.get_tensor(f"{norm}.{name}").astype(np.float32)
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + _EPSILON)
    return [tensors.get_tensor(f"{conv}.weight").transpose(2, 3, 1, 0) * scale, shift - mean * scale]
