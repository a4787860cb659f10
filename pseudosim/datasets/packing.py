"""The scene types as flat named arrays, which is what a safetensors file holds."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import shapely
import xxhash

from pseudosim.scene.arrays import Ragged, Shapes, Strings, offsets_of
from pseudosim.scene.road import Areas, Lanes, Network, RoadMap

Arrays = dict[str, np.ndarray]
_LAYERS = {"lanes": Lanes, "blocks": Network, "areas": Areas}


def pack(**values: Any) -> Arrays:
    """Arrays of numbers, text or shapes, and dataclasses of those."""
    arrays: Arrays = {}
    for name, value in values.items():
        if is_dataclass(value):
            arrays |= pack(**{f"{name}.{field.name}": getattr(value, field.name) for field in fields(value)})
        elif value.dtype == object:
            blobs = shapely.to_wkb(value)
            arrays |= pack(
                **{name: Ragged(np.frombuffer(b"".join(blobs), np.uint8), offsets_of(list(map(len, blobs))))}
            )
        elif value.dtype.kind == "U":
            encoded = np.char.encode(value, "utf-8") if len(value) else np.empty(0, "S1")
            arrays[name] = encoded.view(np.uint8).reshape(len(encoded), encoded.itemsize)
        else:
            arrays[name] = np.ascontiguousarray(value)
    return arrays


def unpack(name: str, kind: Any, arrays: Arrays) -> Any:
    """`kind` is the value's type, as the dataclasses declare it."""
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(unpack(f"{name}.{field.name}", field.type, arrays) for field in fields(kind)))
    if kind == Shapes:
        rows = unpack(name, Ragged, arrays)
        return shapely.from_wkb(np.array([rows[row].tobytes() for row in range(len(rows))], object))
    return text_of(arrays[name]) if kind == Strings else arrays[name]


def text_of(rows: np.ndarray) -> Strings:
    return np.array([row.tobytes().rstrip(b"\0").decode() for row in rows], str)


def pack_road(road: RoadMap) -> tuple[str, Arrays]:
    """With a hash of the content, so that a map is stored once however many logs use it."""
    arrays, hasher = pack(**{layer: getattr(road, layer) for layer in _LAYERS}), xxhash.xxh3_128()
    for values in arrays.values():
        hasher.update(repr(values.shape).encode())
        hasher.update(values.data)
    return hasher.hexdigest(), arrays


def unpack_road(name: str, arrays: Arrays) -> RoadMap:
    return RoadMap(name, *(unpack(layer, kind, arrays) for layer, kind in _LAYERS.items()))
