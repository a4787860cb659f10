"""Camera bundles: every camera's images for an observation, its history included."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pseudosim.files import write_whole
from pseudosim.reconstruction.settings import Gate
from pseudosim.reconstruction.studio import Moment, Studio
from pseudosim.reconstruction.threads import own_threads
from pseudosim.scene.images import jpeg
from pseudosim.scene.lights import Light
from pseudosim.scene.scene import HISTORY, NOW, Scene
from pseudosim.scene.sensors import Views

LIGHT_RANGE_M = 80.0


@dataclass(frozen=True)
class Bundle:
    views: Views
    partner_views: Views | None
    unshown_lights: list[str]  # lane connectors nearby whose light the images may show in another state


def shares_seen(studio: Studio, scene: Scene) -> dict[str, float]:
    """By camera, how much of the present view the drive saw."""
    moment = studio.moment(scene, NOW)
    return {name: studio.seen(moment, camera) for camera, name in enumerate(studio.reconstruction.cameras)}


def rejection(shares: dict[str, float], gate: Gate) -> str | None:
    worst = min(shares, key=shares.__getitem__)
    return (
        None if shares[worst] >= gate.min_seen else f"unseen view: the drive saw too little of what {worst} would show"
    )


@own_threads()
def render_bundle(studio: Studio, scene: Scene, partner: Scene | None, folder: Path) -> Bundle:
    """Writes `<camera number>-<moment number>.jpg`. A moment that the two scenes share is rendered once."""
    moments: list[Moment] = []

    def number(moment: Moment) -> int:
        for index, known in enumerate(moments):
            if all(
                np.allclose(np.asarray(a), np.asarray(b), rtol=0, atol=1e-4) for a, b in zip(moment, known, strict=True)
            ):
                return index
        moments.append(moment)
        return len(moments) - 1

    def views(source: Scene) -> Views:
        numbers = [number(studio.moment(source, frame)) for frame in range(HISTORY)]
        names = enumerate(studio.reconstruction.cameras)
        return Views(studio.recording.rig, {name: tuple(path(camera, n) for n in numbers) for camera, name in names})

    def path(camera: int, moment: int) -> Path:
        return folder / f"{camera}-{moment}.jpg"

    def render(camera: int) -> None:
        for index, moment in enumerate(moments):
            write_whole(path(camera, index), jpeg(studio.image(moment, camera, slot=camera)))

    bundle = Bundle(views(scene), views(partner) if partner else None, unshown_lights(studio, scene))
    studio.rasteriser.each(render, len(studio.lenses))
    return bundle


def unshown_lights(studio: Studio, scene: Scene) -> list[str]:
    """A lamp has one look in a reconstruction, so it is right only if it was recorded in no other state."""
    log, times = studio.log, studio.reconstruction.graph.times_us
    during = (log.times_us >= times[0]) & (log.times_us <= times[-1])
    recorded = dict(zip(log.lights.lanes.tolist(), log.lights.state[:, during], strict=True))
    lanes = log.road.lanes
    return [
        str(lanes.ids[lane])
        for lane, states in zip(scene.lights.lanes.tolist(), scene.lights.state[:, :HISTORY], strict=True)
        if len({*states, *recorded.get(lane, ())} - {Light.UNKNOWN}) > 1
        and np.linalg.norm(lanes.baselines[lane][0] - scene.pose[:2]) < LIGHT_RANGE_M
    ]
