"""The official classes that NAVSIM's pickles name, and a pickler that can name them without having them."""

import io
import pickle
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


@dataclass(frozen=True)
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


class _Pickler(pickle._Pickler):
    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if isinstance(value, np.ndarray):  # as NumPy 2 pickles them, the official NumPy 1 cannot load them
            value = Call("numpy.array", (value.tolist(), value.dtype.str[1:]))
        elif isinstance(value, np.generic):
            value = value.item()
        if not isinstance(value, Instance | Call):
            return super().save(value)  # type: ignore[misc]
        module, _, name = value.name.rpartition(".")
        write = self.write  # type: ignore[attr-defined]
        write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
        if isinstance(value, Call):
            self.save(value.arguments)
            return write(pickle.REDUCE)
        write(pickle.EMPTY_TUPLE + pickle.NEWOBJ)
        self.save(value.state)
        return write(pickle.BUILD)


def official_pickle(content: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, protocol=4).dump(content)
    return file.getvalue()
