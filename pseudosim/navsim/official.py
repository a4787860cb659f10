"""One scene of an official split, with its official Stage-2 starts."""

import json
import pickle
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from pseudosim.datasets.checks import reading
from pseudosim.errors import InputError
from pseudosim.navsim.synthetic import load_synthetic
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import HORIZON, NOW, Scene

if TYPE_CHECKING:
    import pyarrow as pa

    from pseudosim.evaluation import Case


class Start(NamedTuple):
    token: str
    path: Path
    parsed: Path | None = None  # our own copy of the scene, which loads a hundred times as fast

    def with_copy(self, scene: Scene, path: Path) -> Self:
        try:
            path.write_bytes(pickle.dumps({**vars(scene), "road": None}))
        except OSError:  # a full disk only costs time
            return self
        return self._replace(parsed=path)

    def scene(self, log: Log, sensors: bool = True) -> Scene:
        if self.parsed:
            return Scene(**{**pickle.loads(self.parsed.read_bytes()), "road": log.road})
        with reading(self.path):
            status = self.path.stat()
        scene = _scene_in(self.path, (status.st_size, status.st_ctime_ns), log.name, log.road, sensors)
        if scene.token != self.token:
            raise InputError(
                f"{self.path} held the scene {self.token} and now holds {scene.token}. Add the split again."
            )
        return scene


@lru_cache(maxsize=128)  # a start is needed by its scene's bank, by its cases, and by those of the partner scene
def _scene_in(path: Path, _version: tuple[int, int], log: str, road: RoadMap, sensors: bool) -> Scene:
    return load_synthetic(path).scene(log, road, sensors)


@dataclass(frozen=True)
class OfficialScene:
    """A partner is the observation 0.5 s away that extended comfort compares with. In two stages it can be later."""

    token: str
    log: str
    partner: str | None
    starts: tuple[tuple[Start, Start], ...] = ()  # each with its partner

    def files(self) -> list[Path]:
        return [start.path for pair in self.starts for start in pair]

    def without_copies(self) -> Self:
        return replace(self, starts=tuple((Start(*own[:2]), Start(*other[:2])) for own, other in self.starts))

    @property
    def identity(self) -> list[str | None]:
        """What decides its cases besides the content of its log and `files`."""
        return [self.token, self.partner, *(start.token for pair in self.starts for start in pair)]

    def to_json(self) -> str:
        return json.dumps([self.token, self.log, self.partner, self.starts], default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        token, log, partner, starts = json.loads(text)
        pairs = tuple((Start(own[0], Path(own[1])), Start(other[0], Path(other[1]))) for own, other in starts)
        return cls(token, log, partner, pairs)

    def stage_one(self, log: Log) -> "Case":
        from pseudosim.evaluation import Case

        return Case(1, None, log.scene(self.token), log.scene(self.partner) if self.partner else None)

    def stage_two(self, log: Log) -> list["Case"]:
        from pseudosim.evaluation import Case

        return [Case(2, number, own.scene(log), other.scene(log)) for number, (own, other) in enumerate(self.starts)]

    def bank(self, log: Log) -> "pa.Table":
        """The rows of `start_states`. Offsets are from where the human was at the starts' time, in its axes."""
        import pyarrow as pa

        scene = log.scene(self.token)
        states = np.array([own.scene(log).ego[NOW] for own, _ in self.starts]).reshape(-1, 7)
        poses, offsets = to_local(states[:, :3], scene.pose), to_local(states[:, :3], scene.ego[NOW + HORIZON, :3])
        return pa.table(
            {
                "start": np.arange(len(states), dtype=np.int32),
                "longitudinal_m": offsets[:, 0],
                "lateral_m": offsets[:, 1],
                **dict(zip(("x", "y", "heading"), poses.T, strict=True)),
                "speed": np.hypot(*states[:, 3:5].T),
                "accepted": np.ones(len(states), bool),
                "reason": pa.nulls(len(states), pa.string()),
                "token": pa.array([own.token for own, _ in self.starts], pa.string()),
            }
        )
