"""From logged poses to the scene graph that training starts with."""

from dataclasses import replace

import numpy as np

from pseudosim.reconstruction.actors import moving_actors
from pseudosim.reconstruction.adjustment import adjusted
from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.registration import lidar_links, odometry, reconciled
from pseudosim.reconstruction.settings import Settings
from pseudosim.scene.log import Log


def posed(log: Log, footage: Footage, settings: Settings) -> SceneGraph:
    mounts = np.array([lens.camera.to_ego for lens in footage.lenses])
    # Boxes hold at their timestamp in some sources and at the exposure in others. Training starts halfway.
    delays = [footage.times_us[photo.frame] - photo.time_us for photo in footage.photos]
    lag_s = np.median(np.reshape(delays, (-1, len(mounts))), axis=0) * 1e-6 / 2
    actors = moving_actors(log, footage, footage.ego)
    graph = SceneGraph(footage.times_us, footage.ego.copy(), mounts, np.zeros(len(mounts)), lag_s, actors)
    links = odometry(footage, 0.005, 0.05)
    if settings.register:
        links = lidar_links(footage, graph)
        graph = replace(graph, ego=reconciled(footage.ego, links))
        graph = replace(graph, actors=moving_actors(log, footage, graph.ego))
    if settings.adjust:
        graph = adjusted(footage, graph, links)
    return replace(graph, actors=moving_actors(log, footage, graph.ego))
