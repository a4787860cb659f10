"""Rejects the starts that no lawful drive could have reached, or that already break a rule."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pseudosim.metrics.judge import Judge
from pseudosim.scene.arrays import Floats, Ints, Strings
from pseudosim.scene.scene import HISTORY, NOW, Scene
from pseudosim.simulation.objects import FirstSight, first_sight, interpolate, make_objects, touching
from pseudosim.simulation.red_lights import red_lights
from pseudosim.simulation.route import lanes_of
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import STEPS, STEPS_PER_FRAME, box_of
from pseudosim.starts.yielding import Movers, delayed_boxes, find_movers, yield_to

REASONS = {
    "nc": "collision (NC)",
    "dac": "off the road (DAC)",
    "ddc": "off the route (DDC)",
    "tlc": "red light (TLC)",
}


class Yielded(NamedTuple):
    """The K vehicles that an approach held up, at its nine frames."""

    tracks: Strings
    reached: Floats  # (K, 9) the fractional step of its log that each has reached
    speeds: Floats  # (K, 9)


NOBODY_YIELDED = Yielded(np.zeros(0, str), np.zeros((0, 9)), np.zeros((0, 9)))


@dataclass(frozen=True, eq=False)
class Examiner:
    judge: Judge
    ids: Strings
    sight: FirstSight
    movers: Movers
    human: Floats  # (41, COLUMNS) the human's own approach
    excused: dict[str, float]  # its sub-scores: an approach is not rejected for doing as badly

    @classmethod
    def of(cls, scene: Scene, setting: Setting, later_route: Ints, human: Floats) -> Self:
        tracks = scene.tracks.frames(slice(NOW, HISTORY + scene.future_frames))
        sight = first_sight(tracks)
        boxes, present = interpolate(tracks, sight.size, freeze_glimpses=False)
        objects = make_objects(boxes[:, :STEPS].copy(), present[:, :STEPS].copy(), sight.kind, sight.speed, setting.box)
        lanes = lanes_of(scene.road, np.union1d(scene.route, later_route))
        judge = Judge(
            setting, red_lights(scene.road, scene.lights, lanes, NOW + np.arange(STEPS) // STEPS_PER_FRAME), objects
        )
        terms = judge(human[None]).terms()
        excused = {rule: float(terms[rule][0]) for rule in REASONS}
        return cls(judge, tracks.ids, sight, find_movers(boxes, present, sight.kind), human, excused)

    def examine(self, approach: Floats) -> tuple[str | None, Yielded]:
        """The reason to reject the start that this (41, COLUMNS) approach ends in, if any, and who yielded to it."""
        judge, movers, vehicle = self.judge, self.movers, self.judge.setting.vehicle
        reached, speeds = yield_to(movers, approach, self.human, vehicle)
        late = (reached < np.arange(STEPS)).any(axis=1)
        if late.any():
            boxes = judge.objects.boxes.copy()
            boxes[movers.objects[late]] = delayed_boxes(movers.boxes[late], reached[late])
            objects = make_objects(boxes, judge.objects.present, self.sight.kind, self.sight.speed, judge.objects.frame)
            judge = replace(judge, objects=objects)
        terms = judge(approach[None]).terms()
        broken = {rule: terms[rule][0] < self.excused[rule] for rule in REASONS}
        # Nothing excuses the start itself: every planner would score 0 there.
        touched = touching(judge.objects.boxes[:, -1].copy(), box_of(approach[-1], vehicle))
        broken["nc"] |= (touched & judge.objects.present[:, -1]).any()
        if not (self.excused["dac"] and self.excused["tlc"]):
            red = np.repeat(judge.lights.red[:, -1:], STEPS, axis=1)
            standing = replace(judge, lights=judge.lights._replace(red=red))(
                approach[None, [-1] * STEPS].copy()
            ).terms()
            broken["dac"] |= not standing["dac"][0]
            broken["tlc"] |= not standing["tlc"][0]
        frames = late, slice(None, None, STEPS_PER_FRAME)
        yielded = Yielded(self.ids[movers.objects[late]], reached[frames], speeds[frames])
        return next((REASONS[rule] for rule in REASONS if broken[rule]), None), yielded
