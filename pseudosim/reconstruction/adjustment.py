"""Bundle adjustment of a rig: a pose per frame, and a mounting and a clock per camera, from SIFT matches between pairs
of training images. Each match has an inverse depth, which is eliminated, and the LiDAR's links supply the scale."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.registration import Link, normal_equations, unknowns
from pseudosim.reconstruction.rigid import adjoint, motion, skew, twist
from pseudosim.scene.arrays import Floats
from pseudosim.threads import spread

FEATURES = 600
MIN_MATCHES = 6
TOLERANCES_PX = (4.0, 2.0, 1.0, 0.7, 0.5, 0.5)  # one round each
NOISE_PX = 0.7
NEAREST_M = 1.5
MOUNTING = np.diag(1 / np.array([0.01] * 3 + [0.01] * 3) ** 2)  # how well a calibration is known: radians, metres
OWN_CLOCK_S, LENT_CLOCK_S = 0.002, 0.02  # an image's timestamp, or the sweep's in its place, as in OpenScene


class Matches(NamedTuple):
    first: Photo
    second: Photo
    rays: Floats  # (N, 2, 3) in either camera, with z = 1


def adjusted(footage: Footage, graph: SceneGraph, links: list[Link]) -> SceneGraph:
    pairs, calibrated, frames = _matches(footage, graph), graph.mounts, len(graph.ego)
    first_mount, first_clock = 6 * frames, 6 * (frames + len(calibrated))
    mounts, clocks = slice(first_mount, first_clock), slice(first_clock, None)
    lent = all(photo.time_us == footage.times_us[photo.frame] for photo in footage.training)
    trust = (LENT_CLOCK_S if lent else OWN_CLOCK_S) ** -2
    for tolerance in TOLERANCES_PX:
        hessian, slope = normal_equations(graph.ego, footage.ego, links, 7 * len(calibrated))
        hessian[mounts, mounts] = np.kron(np.eye(len(calibrated)), MOUNTING)
        slope[mounts] = (twist(np.linalg.inv(calibrated) @ graph.mounts) @ MOUNTING).ravel()
        hessian[clocks, clocks], slope[clocks] = np.eye(len(calibrated)) * trust, graph.clock_s * trust
        for pair in pairs:
            a, b = pair.first, pair.second
            errors, jacobian = _linearised(pair, graph, footage.lenses[b.camera].pinhole.fx, tolerance)
            at = np.concatenate([[*unknowns(p.frame, frames + p.camera), first_clock + p.camera] for p in (a, b)])
            np.add.at(hessian, np.ix_(at, at), jacobian.T @ jacobian)
            np.add.at(slope, at, jacobian.T @ errors)
        step = -np.linalg.solve(hessian, slope)
        turns = motion(step[:first_clock].reshape(-1, 6))
        graph = replace(
            graph,
            ego=graph.ego @ turns[:frames],
            mounts=graph.mounts @ turns[frames:],
            clock_s=graph.clock_s + step[clocks],
        )
    return graph


def _linearised(pair: Matches, graph: SceneGraph, focal: float, tolerance: float) -> tuple[Floats, Floats]:
    """Weighted errors, and their derivatives by the ego pose, the mounting and the clock of either photo."""
    relative = np.linalg.inv(graph.camera(pair.second)) @ graph.camera(pair.first)
    turn, shift, (rays, seen) = relative[:3, :3], relative[:3, 3], pair.rays.swapaxes(0, 1)
    turned = rays @ turn.T
    at_infinity, parallax = turned[:, :2] - seen[:, :2] * turned[:, 2:], shift[:2] - seen[:, :2] * shift[2]
    nearness = -(at_infinity * parallax).sum(1) / (np.square(parallax).sum(1) + 1e-4)
    nearness = nearness.clip(0, 1 / NEAREST_M)[:, None]
    points = turned + nearness * shift
    depth = np.maximum(points[:, 2:], 0.05)
    landed = points[:, :2] / depth
    errors = (landed - seen[:, :2]) * focal
    project = np.concatenate([np.broadcast_to(np.eye(2), (len(rays), 2, 2)), -landed[..., None]], 2) * (
        focal / depth[..., None]
    )
    by_first = project @ turn @ np.concatenate([-skew(rays), nearness[..., None] * np.eye(3)], 2)
    by_second = project @ np.concatenate([skew(points), -nearness[..., None] * np.eye(3)], 2)
    blocks = []
    for photo, by_camera in (pair.first, by_first), (pair.second, by_second):
        by_clock = by_camera @ adjoint(np.linalg.inv(graph.mounts[photo.camera])) @ photo.velocity[:, None]
        blocks += [by_camera @ adjoint(np.linalg.inv(graph.seat(photo))), by_camera, by_clock]
    # An error along the epipolar line is the depth's to explain, unless the camera hardly moved.
    line = project @ shift
    across = np.eye(2) - line[:, :, None] * line[:, None] / (np.square(line).sum(1) + 4)[:, None, None]
    weight = across / (NOISE_PX * (1 + np.square(errors).sum(1) / (2 * tolerance) ** 2))[:, None, None]
    return (weight @ errors[..., None]).ravel(), (weight @ np.concatenate(blocks, 2)).reshape(-1, 26)


def _matches(footage: Footage, graph: SceneGraph) -> list[Matches]:
    photos = footage.training
    features: dict[Photo, tuple[Floats, np.ndarray]] = {}

    def describe(first: int, stop: int) -> None:
        sift = cv2.SIFT.create(FEATURES, 3, 0.02, 10, 1.6, cv2.CV_32F, True)  # without the shift of a plain upscale
        for photo in photos[first:stop]:
            mask = cv2.erode(graph.still(photo, footage).astype(np.uint8), np.ones((7, 7), np.uint8))
            points, descriptors = sift.detectAndCompute(np.asarray(photo.picture), mask)
            if len(points) >= MIN_MATCHES:
                pinhole = footage.lenses[photo.camera].pinhole
                rays = (np.array([point.pt for point in points]) + 0.5 - pinhole[2:4]) / pinhole[:2]
                features[photo] = (
                    np.column_stack([rays, np.ones(len(rays))]),
                    np.sqrt(descriptors / descriptors.sum(1, keepdims=True)),
                )

    spread(describe, len(photos), 16)
    by_frame = [
        [photo for photo in photos if photo.frame == frame and photo in features] for frame in range(len(graph.ego))
    ]
    by_frame = [group for group in by_frame if group]
    half_view = np.array([np.arctan(lens.pinhole.width / 2 / lens.pinhole.fx) for lens in footage.lenses])
    axes = graph.mounts[:, :3, 2]
    overlap = np.arccos((axes @ axes.T).clip(-1, 1)) < half_view + half_view[:, None] + 0.1
    pairs = []
    for group, following in zip(by_frame, [*by_frame[1:], []], strict=True):
        for a, b in product(group, group + following):
            if overlap[a.camera, b.camera] and (a.frame, a.camera) < (b.frame, b.camera):
                (rays_a, looks_a), (rays_b, looks_b) = features[a], features[b]
                ours, theirs = _mutual(looks_a @ looks_b.T)
                if len(ours) >= MIN_MATCHES:
                    pairs.append(Matches(a, b, np.stack([rays_a[ours], rays_b[theirs]], 1)))
    return pairs


def _mutual(likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns that prefer each other and pass Lowe's ratio test."""
    rows, best = np.arange(len(likeness)), likeness.argmax(1)
    top = likeness[rows, best]
    mutual = top >= likeness.max(0)[best]
    likeness[rows, best] = 0
    kept = mutual & (1 - top < 0.75**2 * (1 - likeness.max(1)))
    return rows[kept], best[kept]
