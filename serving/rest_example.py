"""Asks TensorFlow Serving a question over REST, with only the standard library.

Usage: python serving/rest_example.py IMAGE QUESTION [--url http://127.0.0.1:8501/v1/models/lgcap]
"""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any


def ask(url: str, image: bytes, question: str) -> dict[str, Any]:
    row = {"image_bytes": {"b64": base64.b64encode(image).decode()}, "question": question}
    body = json.dumps({"instances": [row]}).encode()
    request = urllib.request.Request(f"{url}:predict", body, {"Content-Type": "application/json"})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request, timeout=30) as reply:
        return json.load(reply)["predictions"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("question")
    parser.add_argument("--url", default="http://127.0.0.1:8501/v1/models/lgcap")
    args = parser.parse_args()
    try:
        prediction = ask(args.url, args.image.read_bytes(), args.question)
    except urllib.error.HTTPError as error:
        sys.exit(f"{args.url}: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"cannot ask {args.url}: {error}")
    if prediction["error"]:  # a bad row is not an HTTP error
        sys.exit(prediction["error"])
    print(json.dumps(prediction))


if __name__ == "__main__":
    main()
