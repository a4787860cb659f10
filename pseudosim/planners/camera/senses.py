"""What the network takes from an observation, in training and in use."""

from collections.abc import Collection

import numpy as np

from pseudosim.planners.base import Observation
from pseudosim.planners.camera.panorama import COLUMNS, Stitchers
from pseudosim.planners.learned.atlas import Singles
from pseudosim.scene.images import Picture
from pseudosim.scene.scene import NOW, Command
from pseudosim.scene.sensors import SensorRig

VX, VY, AX, AY, LEFT, STRAIGHT, RIGHT, MIRRORED = range(8)
STATUS = 8
PIECE_M = 2.0
PATH_M = PIECE_M * np.arange(1, 25)  # the distances at which the path ahead is predicted


class Senses:
    """The part of a planner that looks."""

    sees: Collection[str] = ("ego", "cameras")

    def __init__(self, columns: int = COLUMNS) -> None:
        self._stitchers = Stitchers(columns)

    def cameras_of(self, rig: SensorRig) -> Collection[str]:
        return self._stitchers.of(rig.cameras).cameras

    def panorama(self, observation: Observation) -> Picture:
        views = observation.cameras
        stitcher = self._stitchers.of(view.camera for view in views.values())
        return stitcher({name: view.images[NOW] for name, view in views.items()})

    def status(self, observation: Observation) -> Singles:
        ego, status = observation.ego, np.zeros(STATUS, np.float32)
        status[:LEFT] = *ego.velocity[NOW], *ego.acceleration[NOW]
        status[STRAIGHT if ego.commands[NOW] == Command.UNKNOWN else LEFT + ego.commands[NOW]] = 1
        return status
