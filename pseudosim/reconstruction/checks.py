"""Sensor checks. A faulty image is left out of training; a sensor with many faults filters the scene."""

from collections import Counter

import cv2
import numpy as np

from pseudosim.reconstruction.faults import Unusable
from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.lenses import Lens, shrunk

MAX_FAULTY = 0.25  # of one sensor's frames
MAX_GAP_S = 3.0
MIN_POINTS = 1000  # a sweep
WIDTH = 320  # images are judged at most this wide
DARK, BURNT = 16, 248
MIN_SHARPNESS = 1.6


def check_sensors(footage: Footage) -> None:
    """Marks the faulty photos, or raises `Unusable`."""
    thin = sum(len(sweep) < MIN_POINTS for sweep in footage.sweeps)
    if thin > MAX_FAULTY * len(footage.sweeps):
        raise Unusable(
            f"too little LiDAR: {thin} of {len(footage.sweeps)} sweeps are unreadable or under {MIN_POINTS} points"
        )
    driven = np.linalg.norm(np.diff(footage.ego[:, :3, 3], axis=0), axis=1)
    gaps = np.diff(footage.times_us) * 1e-6
    if (lost := (gaps > max(MAX_GAP_S, 4 * np.median(gaps))) & (driven > 4 * np.median(driven))).any():
        raise Unusable(f"missing frames: nothing was recorded for {gaps[lost].max():.1f} s")
    for camera, lens in enumerate(footage.lenses):
        photos = footage.photos[camera :: len(footage.lenses)]
        _mark(photos, lens, driven)
        faulty = [photo for photo in photos if photo.fault]
        if len(faulty) > MAX_FAULTY * len(photos):
            commonest = Counter(photo.fault for photo in faulty).most_common(1)[0][0]
            example = next(photo for photo in faulty if photo.fault == commonest)
            reason = f"{commonest}: {len(faulty)} of {len(photos)} images of {lens.camera.name} are faulty"
            raise Unusable(
                f"{reason}. {example.detail}" if example.detail else reason,
                None if example.picture is None else example.path,
            )


def _mark(photos: list[Photo], lens: Lens, driven: np.ndarray) -> None:
    small = shrunk(lens.pinhole, WIDTH)
    usable = cv2.erode(cv2.resize(lens.usable.astype(np.uint8), small[4:]), np.ones((5, 5), np.uint8)) > 0
    if usable.mean() < 0.1:
        raise Unusable(f"blocked lens: the ego mask covers nearly all of {lens.camera.name}", lens.camera.ego_mask)
    low = usable & (np.arange(small.height) > min(small.cy, np.median(usable.nonzero()[0])))[:, None]
    greys = {
        photo.frame: cv2.resize(
            cv2.cvtColor(photo.picture, cv2.COLOR_RGB2GRAY), small[4:], interpolation=cv2.INTER_AREA
        )
        for photo in photos
        if photo.picture is not None
    }
    # Mud or tape stays dark while the street passes.
    covered = greys and driven.sum() > 10 and (np.max(list(greys.values()), 0)[usable] < 3 * DARK).mean() > 0.35
    for frame, grey in greys.items():
        if (grey[low] >= BURNT).mean() > 0.5:
            photos[frame].fault = "flared lens"
        elif covered or grey[usable].std() < 3 or (grey[usable] < DARK).mean() > 0.7:
            photos[frame].fault = "blocked lens"
        elif frame - 1 in greys and driven[frame - 1] > 0.5 and cv2.absdiff(grey, greys[frame - 1]).mean() < 0.2:
            photos[frame].fault = "frozen frames"
        elif sharpness(grey, usable) < MIN_SHARPNESS:
            photos[frame].fault = "blurred lens"


def sharpness(grey: np.ndarray, usable: np.ndarray) -> float:
    """By what factor a further blur weakens the edges: near 1 for an image that is blurred already."""
    sharp = grey.astype(np.float32)
    before, after = (
        np.square(np.gradient(image)).sum(0)[usable].sum() for image in (sharp, cv2.GaussianBlur(sharp, (0, 0), 2))
    )
    return float(before / after)
