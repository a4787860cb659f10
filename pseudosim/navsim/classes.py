"""The official classes that NAVSIM's pickles name, and a pickler that can name them without having them."""

import pickle
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

_STATE = "nuplan.common.actor_state"
_MAPS = "nuplan.common.maps.maps_datatypes"
TRAJECTORY = "navsim.common.dataclasses.Trajectory"
SAMPLING = "nuplan.planning.simulation.trajectory.trajectory_sampling.TrajectorySampling"
DETECTIONS = "nuplan.planning.simulation.observation.observation_type.DetectionsTracks"
OBJECTS = f"{_STATE}.tracked_objects.TrackedObjects"
OBJECT_TYPE = f"{_STATE}.tracked_objects_types.TrackedObjectType"
AGENT = f"{_STATE}.agent.Agent"
STATIC = f"{_STATE}.static_object.StaticObject"
BOX = f"{_STATE}.oriented_box.OrientedBox"
METADATA = f"{_STATE}.scene_object.SceneObjectMetadata"
POSE = f"{_STATE}.state_representation.StateSE2"
VECTOR = f"{_STATE}.state_representation.StateVector2D"
TIME = f"{_STATE}.state_representation.TimePoint"
LIGHTS = f"{_MAPS}.TrafficLightStatuses"
LIGHT = f"{_MAPS}.TrafficLightStatusData"
LIGHT_TYPE = f"{_MAPS}.TrafficLightStatusType"


@dataclass(frozen=True, eq=False)
class Instance:
    """Loads as an object of the class `name` with this state."""

    name: str
    state: object


@dataclass(frozen=True)
class Call:
    """Loads as the result of `name(*arguments)`."""

    name: str
    arguments: tuple[object, ...]


def slotted(name: str, **slots: object) -> Instance:
    return Instance(name, (None, slots))


_DOUBLE, _COUNT = struct.Struct(">d").pack, struct.Struct("<I").pack


class Pickler:
    """An `Instance` that comes again, in the same file or a later one, is encoded once.

    The standard library's fast pickler imports each class that it names, and its other one is ten times slower than
    this. Class names and keys stand once, at the head of a file, and nothing else refers back, so parts can be reused.
    """

    def __init__(self) -> None:
        self._head: list[bytes] = []
        self._classes: dict[str, bytes] = {}
        self._keys: dict[str, bytes] = {}
        self._instances: dict[Instance, bytes] = {}

    def dumps(self, content: object) -> bytes:
        body = self._encoded(content)
        return b"".join([pickle.PROTO, b"\x04", *self._head, body, pickle.STOP])

    def _encoded(self, value: Any) -> bytes:
        kind = type(value)
        if kind is float:
            return pickle.BINFLOAT + _DOUBLE(value)
        if kind is str:
            return pickle.BINUNICODE + _COUNT(len(text := value.encode())) + text
        if kind is Instance:
            if value not in self._instances:
                blank = self._class(value.name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ
                self._instances[value] = blank + self._encoded(value.state) + pickle.BUILD
            return self._instances[value]
        if kind is list or kind is tuple:
            return pickle.MARK + b"".join(map(self._encoded, value)) + (pickle.LIST if kind is list else pickle.TUPLE)
        if kind is dict:
            items = [self._key(key) + self._encoded(item) for key, item in value.items()]
            return pickle.MARK + b"".join(items) + pickle.DICT
        if kind is Call:
            return self._class(value.name) + self._encoded(value.arguments) + pickle.REDUCE
        if value is None or kind is int or kind is bool:
            return pickle.dumps(value, 2)[2:-1]
        if isinstance(value, np.ndarray):  # as NumPy 2 pickles them, the official NumPy 1 cannot load them
            return self._encoded(Call("numpy.array", (value.tolist(), value.dtype.str[1:])))
        if isinstance(value, np.generic):
            return self._encoded(value.item())
        raise TypeError(f"NAVSIM's pickles hold no {kind.__name__}.")

    def _class(self, name: str) -> bytes:
        if name not in self._classes:
            module, _, own = name.rpartition(".")
            self._classes[name] = self._reference(pickle.GLOBAL + f"{module}\n{own}\n".encode())
        return self._classes[name]

    def _key(self, key: str) -> bytes:
        if key not in self._keys:
            self._keys[key] = self._reference(self._encoded(key))
        return self._keys[key]

    def _reference(self, encoded: bytes) -> bytes:
        index = len(self._head)
        self._head.append(encoded + pickle.MEMOIZE + pickle.POP)
        return pickle.BINGET + bytes([index]) if index < 256 else pickle.LONG_BINGET + _COUNT(index)


def official_pickle(content: object) -> bytes:
    return Pickler().dumps(content)
