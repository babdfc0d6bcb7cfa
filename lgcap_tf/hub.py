"""Files from the Hugging Face hub, read from its cache where they are already there."""

import textwrap
from pathlib import Path

from lgcap_tf.errors import InputError


def hub_file(repository: str, name: str, alternative: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # `hf_hub_download` asks the hub about a cached file too, which is slow where the hub does not answer.
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # The hub passes on its HTTP client's errors, which share no other base.
        cause = textwrap.shorten(str(error.__cause__ or error), 100, placeholder="...")
        raise InputError(
            f"cannot download {name} from {repository} on the Hugging Face hub ({cause}): use {alternative}"
        ) from error
