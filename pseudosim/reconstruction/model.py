"""A finished reconstruction, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pseudosim.reconstruction.actors import Actors
from pseudosim.reconstruction.exposure import Exposure
from pseudosim.reconstruction.gaussians import Gaussians
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.ground import Ground
from pseudosim.reconstruction.quality import Quality
from pseudosim.reconstruction.storage import read_arrays, write_arrays
from pseudosim.scene.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """It lives in the frame of the refined poses, which is near the log's world less `origin`."""

    gaussians: Gaussians
    closest: np.ndarray  # (N,) the least depth at which the drive saw each Gaussian
    graph: SceneGraph
    exposure: Exposure
    ground: Ground
    origin: Floats  # (3,)
    logged: Floats  # (F, 3) the ego's x, y, heading in the log's world
    held_out: Bools  # (F,)
    cameras: list[str]
    pixels: int  # as in `Settings`
    outlines: dict[str, Floats]  # of the ego's body, for the cameras in which it was found rather than given
    quality: Quality
    seconds: float

    def save(self, path: Path) -> None:
        parts = {
            "gaussians": self.gaussians._asdict(),
            "graph": vars(self.graph),
            "actors": vars(self.graph.actors),
            "exposure": vars(self.exposure),
            "ground": vars(self.ground),
            "outlines": self.outlines,
            "drive": vars(self),
        }
        arrays = {
            f"{part}.{name}": value
            for part, fields in parts.items()
            for name, value in fields.items()
            if isinstance(value, np.ndarray) and (part, name) != ("actors", "ids")
        }
        facts = {"cameras": self.cameras, "pixels": self.pixels, "seconds": self.seconds}
        write_arrays(path, arrays, facts | {"actors": self.graph.actors.ids.tolist(), "quality": asdict(self.quality)})

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, facts = read_arrays(path)

        def part(name: str) -> dict[str, Any]:
            return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(name + ".")}

        return cls(
            gaussians=Gaussians(**part("gaussians")),
            graph=SceneGraph(**part("graph"), actors=Actors(np.array(facts["actors"], str), **part("actors"))),
            exposure=Exposure(**part("exposure")),
            ground=Ground(**part("ground")),
            outlines=part("outlines"),
            quality=Quality(**facts["quality"]),
            **part("drive"),
            **{name: facts[name] for name in ("cameras", "pixels", "seconds")},
        )
