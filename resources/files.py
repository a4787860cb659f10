"""Digests and safe file names."""

import dataclasses
import json
import re

import xxhash


def digest(*values: object) -> str:
    """A short hash of JSON values and dataclasses."""
    return digest_bytes(json.dumps(values, sort_keys=True, default=dataclasses.asdict).encode())


def digest_bytes(content: bytes | bytearray | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def slug(name: str) -> str:
    """A file name for any text. Different texts get different names, even where case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:64]
    return name if name and plain == name else f"{plain or 'x'}.{digest(name)}"
