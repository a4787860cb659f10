"""A two-stage split on the crossroads, exported to disk."""

from dataclasses import replace

import cv2
import numpy as np

from pseudosim.evaluation import Case
from pseudosim.navsim.export.writer import ExportScene, export_split
from pseudosim.reconstruction.rigid import upright
from pseudosim.scene.sensors import Camera, Captures, Recording, SensorRig
from tests.datasets.crossroads import drive, straight, turning

NOW = 6
FORWARD = np.array([[0, 0, 1, 1.5], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]], float)
CAMERA = Camera("front", 64, 36, np.array([[50, 0, 31.5], [0, 50, 17.5], [0, 0, 1]]), np.zeros(5), FORWARD)
AXLE_M = 0.3  # above the road
RED = (200, 30, 30)


def filmed(log, folder):
    folder.mkdir(exist_ok=True)
    cv2.imwrite(str(folder / "red.png"), np.full((36, 64, 3), RED[::-1], np.uint8))
    images = {"front": Captures(log.times_us, (folder / "red.png",) * len(log.times_us))}
    nothing = Captures(log.times_us[:0], ())
    poses = upright(np.insert(log.ego[:, :3], 2, AXLE_M, axis=1))
    return replace(log, recording=Recording(SensorRig((CAMERA,)), log.times_us, poses, images, nothing, None))


def start(log, keyframe, number):
    """The real scene, moved sideways."""
    scene = log.scene_at(keyframe)
    ego = scene.ego[:4] + np.array([0, 0.3 * number, 0, 0, 0, 0, 0])
    token = f"{scene.token}{number}"
    return replace(scene, token=token, times_us=scene.times_us[:4], ego=ego, commands=scene.commands[:4])


def banked(log, now=NOW):
    cases = [Case(2, number, start(log, now + 8, number), start(log, now + 7, number)) for number in range(3)]
    return ExportScene(log, str(log.keyframes.tokens[now]), lambda: cases, log.recording is not None)


def small_split(folder):
    """The scenes that were exported, and the split's file in `folder/root`."""
    logs = drive(straight, name="on"), drive(turning, name="to the left/2")
    scenes = [banked(filmed(log, folder / "images")) for log in logs]
    return scenes, export_split(folder / "root", "small", scenes).split


def cruising(speed=8.0):
    return np.c_[speed * np.arange(1, 9) / 2, np.zeros((8, 2))]
