"""From a stretch of a log to its reconstruction."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from pseudosim.reconstruction.checks import check_sensors
from pseudosim.reconstruction.exposure import Exposure, developed
from pseudosim.reconstruction.faults import Unusable
from pseudosim.reconstruction.footage import Footage, read_footage
from pseudosim.reconstruction.gaussians import Gaussians, packed
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.lpips import load_lpips
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.poses import posed
from pseudosim.reconstruction.quality import measured
from pseudosim.reconstruction.rasterisers.base import Rasteriser
from pseudosim.reconstruction.rasterisers.choice import best_rasteriser
from pseudosim.reconstruction.rigid import heading
from pseudosim.reconstruction.seeds import seeds
from pseudosim.reconstruction.settings import Settings
from pseudosim.reconstruction.sightings import closest_sightings, coloured
from pseudosim.reconstruction.stretches import Stretch
from pseudosim.reconstruction.threads import own_threads
from pseudosim.reconstruction.training import Trainer
from pseudosim.scene.arrays import Bools
from pseudosim.scene.images import Picture
from pseudosim.scene.log import Log


@own_threads()
def reconstruct(
    log: Log,
    stretch: Stretch,
    settings: Settings,
    checkpoint: Path | None = None,
    progress: Callable[[str, int, int], object] = lambda phase, done, total: None,
    rasteriser: Rasteriser | None = None,
) -> Reconstruction:
    """Raises `Unusable` if the sensors fail their checks. Training goes on from `checkpoint`, if that is its own."""
    began, rasteriser = time.perf_counter(), rasteriser or best_rasteriser()
    progress("reading", 0, 1)
    footage = read_footage(log, stretch, settings)
    check_sensors(footage)
    if not footage.training or not footage.testing:
        raise Unusable("missing frames: too few are left both to train and to measure on")
    progress("poses", 0, 1)
    graph = posed(log, footage, settings)
    progress("seeding", 0, 1)
    gaussians, ground = seeds(footage, graph, settings.gaussians)
    trainer = Trainer(footage, graph, coloured(gaussians, footage, graph, rasteriser), settings, rasteriser)
    trainer.run(checkpoint, lambda done, total: progress("training", done, total))
    gaussians, graph, exposure = trainer.result()
    del trainer
    progress("measuring", 0, 1)
    lpips = load_lpips(rasteriser.device) if settings.lpips else None
    return Reconstruction(
        gaussians=gaussians,
        closest=closest_sightings(gaussians, footage, graph, rasteriser),
        graph=graph,
        exposure=exposure,
        ground=ground,
        origin=footage.origin,
        logged=np.column_stack([footage.ego[:, :2, 3] + footage.origin[:2], heading(footage.ego)]),
        held_out=footage.held_out,
        cameras=[lens.camera.name for lens in footage.lenses],
        pixels=settings.pixels,
        outlines={lens.camera.name: lens.outline for lens in footage.lenses if lens.outline is not None},
        quality=measured(held_out_views(footage, gaussians, graph, exposure, rasteriser), lpips),
        seconds=time.perf_counter() - began,
    )


def held_out_views(
    footage: Footage, gaussians: Gaussians, graph: SceneGraph, exposure: Exposure, rasteriser: Rasteriser
) -> Iterator[tuple[Picture, Picture, Bools]]:
    packs, _ = packed(gaussians, rasteriser.device)
    for photo in footage.testing:
        lens = footage.lenses[photo.camera]
        image = rasteriser.draw(packs, graph.shot(photo, lens.pinhole)).image
        grid = exposure.grid(photo.frame, photo.camera, rasteriser.device)
        yield developed(image, grid), np.asarray(photo.picture), lens.usable
