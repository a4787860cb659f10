"""One rollout in full: how everything moved, and each rule that it broke."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pseudosim.metrics import comfort
from pseudosim.metrics.judge import Findings, Judge
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.simulation.objects import first_sight, poses_of
from pseudosim.simulation.state import DT, PUBLIC_COLUMNS, STEPS
from pseudosim.simulation.traffic import make_workspace, react


@dataclass(frozen=True)
class Violation:
    rule: str
    step: int  # of 0.1 s; negative if it lies in the logged past
    value: float
    other: str | None  # the id of the track or the connector
    detail: str
    forgiven: bool  # because the human driver broke the rule too


@dataclass(frozen=True, eq=False)
class Explanation:
    states: Floats  # (41, 11) in the world
    objects: Tracks  # over the 41 steps
    centerline: Floats  # (P, 2)
    red_lanes: Ints  # the route's connectors that are red at some step
    red: np.ndarray  # (len(red_lanes), 41)
    violations: list[Violation]


def explain(
    judge: Judge,
    rollout: Floats,
    findings: Findings,
    tracks: Tracks,
    forgiven: Collection[str],
    uncounted: Collection[str],
) -> Explanation:
    """`rollout` is a batch of one, and `tracks` are those that the judge's objects were made from."""
    terms, moved = findings.terms(), _moved(judge, rollout[0], tracks)
    absent = ("tlc", "lk") if judge.version == 1 else uncounted
    violations = [
        Violation(rule, int(step), float(terms[rule][0]), other, detail, rule in forgiven)
        for rule, step, other, detail in _broken_rules(judge, rollout, findings, moved)
        if rule not in absent
    ]
    states, centerline = rollout[0, :, :PUBLIC_COLUMNS], judge.setting.route.centerline[:, :2].copy()
    return Explanation(states, moved, centerline, judge.lights.lanes, judge.lights.red, violations)


def _moved(judge: Judge, states: Floats, tracks: Tracks) -> Tracks:
    objects, everyone = judge.private_objects(), np.ones(len(tracks), np.int64)
    react(judge.traffic, make_workspace(judge.traffic), states, judge.setting.vehicle, everyone, objects)
    boxes, valid, sight = objects.boxes[:, :STEPS], objects.present[:, :STEPS], first_sight(tracks)
    pose = poses_of(boxes) * valid[..., None]
    velocity = np.zeros((*valid.shape, 2))
    velocity[:, 1:] = np.diff(pose[..., :2], axis=1) / DT * (valid[:, 1:] & valid[:, :-1])[..., None]
    return Tracks(
        tracks.ids, sight.kind[:, None] * valid, sight.size[:, None] * valid[..., None], pose, velocity, valid
    )


def _broken_rules(
    judge: Judge, rollout: Floats, findings: Findings, moved: Tracks
) -> Iterator[tuple[str, int, str | None, str]]:
    def named(index: int) -> tuple[str, str]:
        kind = Kind(moved.kind[index, moved.valid[index].argmax()]).name.lower().replace("_", " ")
        return str(moved.ids[index]), kind

    met = findings.encounters
    if met.nc_step[0] >= 0:
        other, kind = named(met.nc_object[0])
        yield "nc", met.nc_step[0], other, f"hits a {kind} and is at fault"
    if findings.dac_step[0] >= 0:
        yield "dac", findings.dac_step[0], None, "has a corner outside the drivable area"
    if findings.terms()["ddc"][0] < 1:
        yield "ddc", findings.ddc_step[0], None, f"drives {findings.off_route_m[0]:.1f} m off the route within 1.1 s"
    if findings.tlc_step[0] >= 0:
        connector = str(judge.setting.road.lanes.ids[findings.tlc_lane[0]])
        yield "tlc", findings.tlc_step[0], connector, "touches a lane connector whose light is red"
    if met.ttc_step[0] >= 0:
        other, kind = named(met.ttc_object[0])
        yield "ttc", met.ttc_step[0], other, f"would hit a {kind} within 0.9 s at this speed and heading"
    if findings.lk_step[0] >= 0:
        yield "lk", findings.lk_step[0], None, "has been over 0.5 m from the centerline for 2 s"
    if findings.broken_comfort[0]:
        signals = comfort.comfort_signals(rollout, *judge.comfort_rule())[..., 0]
        index, signal = np.argwhere(~((comfort.LOWER < signals.T) & (signals.T < comfort.UPPER)))[0]
        value = signals[signal, index]
        bound = (comfort.UPPER if value > 0 else comfort.LOWER)[signal]
        detail = f"has a {comfort.SIGNALS[signal]} of {value:.2f}, beyond {bound:.2f}"
        yield "hc", index - (signals.shape[1] - STEPS), None, detail
