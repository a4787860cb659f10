"""Draws what became of one plan: as a still of its worst moment, or as an animation."""

import numpy as np

from pseudosim.explanation import Explanation
from pseudosim.reports import svg
from pseudosim.reports.account import Finding, Judged
from pseudosim.reports.top_view import TopView, colour_of
from pseudosim.scene.arrays import Floats
from pseudosim.scene.poses import box_corners, to_local, to_world
from pseudosim.simulation.state import DT, STEPS

LOOP_S = 5  # 4 s of driving, then the last moment held
_SHOWN_STEPS = np.minimum(np.arange(0, round(LOOP_S / DT) + 1, 2), STEPS - 1)
_LOOP = {"dur": f"{LOOP_S}s", "repeatCount": "indefinite"}


def paths_of(judged: Judged, origin: Floats) -> Floats:
    """The points that a view of this observation has to show, in the frame of `origin`."""
    poses = judged.case.scene.pose[None] if judged.explanation is None else judged.explanation.states[:, :3]
    return to_local(poses, origin)[:, :2]


def rollout_layer(view: TopView, judged: Judged, animated: bool) -> str:
    scene, explanation = judged.case.scene, judged.explanation
    start = to_local(scene.pose, view.origin)
    if explanation is None or judged.poses is None:
        return view.ego(start, fill=svg.FAULT)
    driven = to_local(explanation.states[:, :3], view.origin)
    planned = to_world(judged.poses, start)[len(judged.poses) // 8 - 1 :: len(judged.poses) // 8]
    paths = (
        svg.line(driven[::2], svg.EGO, 22, opacity=0.55)
        + svg.dots(planned, svg.PAPER, 62)
        + svg.dots(planned, svg.EGO, 42)
    )
    fault = next((found for found in judged.findings if found.time_s is not None and not found.forgiven), None)
    step = 0 if fault is None else max(0, round((fault.time_s or 0) / DT))
    ring = _ring(view, driven[step], step, animated) if fault else ""
    if animated:
        ego = _moving(view.ego(np.zeros(3), fill=svg.EGO, opacity=0.9), driven)
        return _lights(view, explanation, None) + _moving_traffic(view, explanation, fault) + paths + ego + ring
    ghost = view.ego(start, fill="none", stroke=svg.EGO, stroke_width=12)
    ego = view.ego(driven[step], fill=svg.EGO, opacity=0.9)
    return _lights(view, explanation, step) + _traffic(view, explanation, fault, step) + paths + ghost + ego + ring


def _ring(view: TopView, pose: Floats, step: int, animated: bool) -> str:
    ((x, y),) = svg.drawn(to_world(np.array([[view.scene.vehicle.centre, 0.0, 0.0]]), pose))
    appears = _switch(step <= _SHOWN_STEPS) if animated else ""
    return svg.tag("circle", appears, cx=x, cy=y, r=400, fill="none", stroke=svg.FAULT, stroke_width=22)


def _lights(view: TopView, explanation: Explanation, step: int | None) -> str:
    """At one step, or switching through all."""
    drawn = []
    for lane, red in zip(explanation.red_lanes, explanation.red, strict=True):
        shape = view.polygons(view.scene.road.lanes.polygons[[lane]], fill=svg.FAULT, opacity=0.2)
        if step is None or red[step]:
            drawn.append(shape if step is not None else svg.tag("g", shape + _switch(red[_SHOWN_STEPS])))
    return "".join(drawn)


def _traffic(view: TopView, explanation: Explanation, fault: Finding | None, step: int) -> str:
    objects = explanation.objects
    involved = objects.ids == ((fault and fault.other) or "")
    return view.traffic(objects, step, ~involved) + view.traffic(objects, step, involved, svg.FAULT)


def _moving_traffic(view: TopView, explanation: Explanation, fault: Finding | None) -> str:
    objects = explanation.objects
    poses, involved = to_local(objects.pose, view.origin), objects.ids == ((fault and fault.other) or "")
    still = objects.valid.all(axis=1) & (np.ptp(poses[..., :2], axis=1).max(axis=1) < 0.3) & ~involved
    drawn = [view.traffic(objects, 0, still)]
    for index in np.flatnonzero(~still & (view.shows(poses) & objects.valid).any(axis=1)):
        valid = objects.valid[index]
        steps = np.flatnonzero(valid)
        colour = svg.FAULT if involved[index] else colour_of(objects.kind[index, steps[0]])
        box = svg.outline([box_corners(np.zeros(3), *objects.size[index, steps[0], :2])], closed=True)
        shape = svg.tag("path", "" if valid.all() else _switch(valid[_SHOWN_STEPS]), d=box, fill=colour)
        nearest_valid = steps[np.abs(np.arange(STEPS)[:, None] - steps).argmin(axis=1)]
        drawn.append(_moving(shape, poses[index, nearest_valid]))
    return "".join(drawn)


def _moving(shape: str, poses: Floats) -> str:
    """The plain transforms are what a viewer without animation shows."""
    places = [f"{x} {y}" for x, y in svg.drawn(poses[_SHOWN_STEPS])]
    angles = [f"{angle:.1f}" for angle in -np.degrees(np.unwrap(poses[_SHOWN_STEPS, 2]))]
    for kind, values in (("rotate", angles), ("translate", places)):
        motion = svg.tag("animateTransform", attributeName="transform", type=kind, values=";".join(values), **_LOOP)
        shape = svg.tag("g", shape + motion, transform=f"{kind}({values[0]})")
    return shape


def _switch(shown: np.ndarray) -> str:
    values = ";".join("inline" if on else "none" for on in shown[:-1])
    return svg.tag("animate", attributeName="display", values=values, calcMode="discrete", **_LOOP)
