"""The same observations with other images: rendered from a reconstruction, or ray-cast from the town's truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pseudosim.datasets.open_format.ego import from_angles
from pseudosim.datasets.town.truth import Truth
from pseudosim.errors import InputError
from pseudosim.evaluation import Case
from pseudosim.files import write_whole
from pseudosim.planners.base import Planner
from pseudosim.reconstruction.lenses import Lens
from pseudosim.reconstruction.lpips import Lpips
from pseudosim.reconstruction.quality import Quality, measured
from pseudosim.reconstruction.rigid import heading
from pseudosim.reconstruction.studio import Studio
from pseudosim.scene.arrays import Floats
from pseudosim.scene.images import Picture, jpeg, read_image
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local, to_world
from pseudosim.scene.scene import HISTORY, NOW, Scene
from pseudosim.scene.sensors import SensorRig, Views

Photographer: TypeAlias = Callable[[Scene, int, str], Picture]  # of a scene, a history frame and a camera
_LPIPS_IMAGES = 2


def rendering(studio: Studio) -> Photographer:
    """What a camera bundle would hold."""
    cameras = studio.reconstruction.cameras
    return lambda scene, frame, camera: studio.image(studio.moment(scene, frame), cameras.index(camera))


def ray_casting(truth: Truth, log: Log) -> Photographer:
    """A log's poses are a little off, its boxes with them, so both are carried into the true world first."""

    def photograph(scene: Scene, frame: int, camera: str) -> Picture:
        time_us = int(scene.times_us[frame])
        body, logged = truth.ego_to_world(time_us), log.ego[np.abs(log.times_us - time_us).argmin(), :3]

        def true(poses: Floats) -> Floats:
            return to_world(to_local(poses, logged), np.array([*body[:2, 3], heading(body)]))

        actors, valid = truth.actors(time_us), scene.tracks.valid[:, frame]
        _, ours, theirs = np.intersect1d(actors.ids, scene.tracks.ids[valid].astype(str), return_indices=True)
        actors.pose[ours] = true(scene.tracks.pose[valid, frame][theirs])
        x, y, yaw = true(scene.ego[frame, :3])
        placed = from_angles(np.array([yaw - heading(body), 0, 0]), np.zeros(3)) @ body
        placed[:3, 3] = x, y, body[2, 3]
        return truth.render(camera, time_us, placed, actors)

    return photograph


def needed_by(planner: Planner, rig: SensorRig) -> set[tuple[str, int]]:
    """Cameras and history frames."""
    return {(camera, frame) for camera in planner.cameras_of(rig) for frame in planner.frames_of(camera)}


def photographed(
    cases: Sequence[Case], photographer: Photographer, rig: SensorRig, needed: set[tuple[str, int]], folder: Path
) -> list[Case]:
    """With only the needed images, which are written to `folder`."""

    def shown(scene: Scene, name: str) -> Scene:
        def image(index: int, camera: str, frame: int) -> Path | None:
            if (camera, frame) not in needed:
                return None
            write_whole(path := folder / f"{name}-{index}-{frame}.jpg", jpeg(photographer(scene, frame, camera)))
            return path

        images = {
            camera.name: tuple(image(index, camera.name, frame) for frame in range(HISTORY))
            for index, camera in enumerate(rig.cameras)
        }
        return replace(scene, views=Views(rig, images))

    return [
        replace(case, scene=shown(case.scene, f"{n}"), partner=case.partner and shown(case.partner, f"{n}-partner"))
        for n, case in enumerate(cases)
    ]


def likeness(rendered: Sequence[Case], real: Sequence[Case], lens: Lens, lpips: Lpips | None) -> Quality | None:
    """Of one camera's present images. None if a real one cannot be read."""

    def pictures(cases: Sequence[Case]) -> list[Picture]:
        paths = (case.scene.views and case.scene.views.images[lens.camera.name][NOW] for case in cases)
        return [read_image(path, lens.camera) for path in paths if path]

    try:
        pairs = list(zip(pictures(rendered), pictures(real), strict=False))
    except InputError:
        return None
    everywhere = np.ones((lens.camera.height, lens.camera.width), bool)
    return measured([(*pair, everywhere) for pair in pairs], lpips, _LPIPS_IMAGES) if pairs else None
