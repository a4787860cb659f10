"""One drive through a scenario, a step at a time."""

from dataclasses import replace

import numpy as np

from pseudosim.closed_loop.controller import track
from pseudosim.closed_loop.lane_graph import lane_graph, signals
from pseudosim.closed_loop.scenario import PAST, SAMPLES, Scenario
from pseudosim.closed_loop.traffic import Stage, make_fleet, move, show
from pseudosim.compiled import builder
from pseudosim.geometry.boxes import Box
from pseudosim.geometry.paths import pose_at, project
from pseudosim.planners.rule_based import Moment, Trajectory
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import COMMAND_AHEAD_M, HISTORY, Command, Scene
from pseudosim.scene.tracks import Kind, Tracks
from pseudosim.simulation.forecast import Present
from pseudosim.simulation.objects import boxes_of, first_sight, poses_of
from pseudosim.simulation.snapping import snap
from pseudosim.simulation.state import STEPS_PER_FRAME, box_of, logged_states, speed_of


class Course:
    """A scenario with its traffic admitted, ready for any number of rollouts."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, road, tracks = scenario, scenario.scene.road, scenario.tracks
        self.graph, self.signals = lane_graph(road), signals(road, scenario.lights)
        sight, boxes, present = first_sight(tracks), boxes_of(tracks.pose, tracks.size), tracks.valid.copy()
        self.kind = np.where(present[:, PAST], tracks.kind[:, PAST], sight.kind)
        self.height = sight.size[:, 2]
        is_replayed = (self.kind != Kind.VEHICLE) & (self.kind != Kind.BICYCLE)  # nuPlan drops bicycles
        vehicles = np.flatnonzero(present[:, PAST] & (self.kind == Kind.VEHICLE))
        taken = np.vstack([scenario.setting.box, boxes[is_replayed & present[:, PAST], PAST]])
        admitted = snap(road, boxes[vehicles, PAST], tracks.pose[vehicles, PAST, 2])[0].clear_of(taken)
        drivers = admitted.drivers(road, np.hypot(*tracks.velocity[vehicles, PAST].T))
        self.fleet = (*drivers, admitted.lanes, vehicles[admitted.vehicles])
        present[~is_replayed, PAST:] = False
        velocity = tracks.velocity * (self.kind <= Kind.BICYCLE)[:, None, None]
        self.stage = Stage(
            np.ascontiguousarray(boxes), np.ascontiguousarray(velocity), present, np.flatnonzero(is_replayed)
        )


class Rollout:
    def __init__(self, course: Course) -> None:
        self.course, self.scenario, self.step = course, course.scenario, PAST
        self.states = logged_states(self.scenario.expert[: PAST + SAMPLES])  # overwritten from the present on
        self.stage = Stage._make(values.copy() for values in course.stage)
        self.error: str | None = None
        self._fleet = make_fleet(course.graph, *course.fleet)
        self._commands = np.repeat(self.scenario.scene.commands[:HISTORY], STEPS_PER_FRAME).tolist()[: PAST + 1]
        show(self._fleet, self.stage, PAST)

    def moment(self) -> Moment:
        stage, step = self.stage, self.step
        seen = np.flatnonzero(stage.present[:, step])
        present = Present(seen, stage.boxes[seen, step], self.course.kind[seen], stage.velocity[seen, step])
        return Moment(self.states[step], present, self.scenario.lights, step)

    def scene(self, with_objects: bool) -> Scene:
        """The last 1.5 s at 2 Hz, for a planner to be shown. It has no future."""
        scenario, frames = self.scenario, slice(self.step - PAST, self.step + 1, STEPS_PER_FRAME)
        while len(self._commands) <= self.step:
            aside = _route_aside(scenario.setting.route.centerline, self.states[len(self._commands)])
            self._commands.append(Command.towards(aside))
        scene = replace(
            scenario.scene,
            times_us=scenario.times_us[frames],
            ego=self.states[frames, :7],
            commands=np.array(self._commands[frames]),
            views=None,
        )
        return (
            replace(scene, tracks=self._tracks(frames), lights=scenario.lights.frames(frames))
            if with_objects
            else scene
        )

    def _tracks(self, frames: slice) -> Tracks:
        stage, course = self.stage, self.course
        seen = np.flatnonzero(stage.present[:, frames].any(axis=1))
        valid = stage.present[seen, frames]
        boxes, velocity = stage.boxes[seen, frames] * valid[..., None], stage.velocity[seen, frames] * valid[..., None]
        size = np.concatenate([2 * boxes[..., 4:], (course.height[seen, None] * valid)[..., None]], axis=-1)
        return Tracks(
            self.scenario.tracks.ids[seen], course.kind[seen, None] * valid, size, poses_of(boxes), velocity, valid
        )

    def advance(self, trajectory: Trajectory) -> None:
        course, step, vehicle = self.course, self.step, self.scenario.setting.vehicle
        now, dt = self.states[step], float(self.scenario.times_us[step + 1] - self.scenario.times_us[step]) * 1e-6
        track(now, self.states[step + 1], trajectory.poses, trajectory.interval_s, vehicle.wheelbase, dt)
        move(
            self._fleet,
            self.stage,
            course.graph,
            course.signals,
            step + 1,
            Box(*box_of(now, vehicle)),
            speed_of(now),
            dt,
        )
        self.step += 1


@builder
def _route_aside(centerline: Floats, state: Floats) -> float:
    arc = project(centerline, state[0], state[1], np.inf)[0]
    x, y, heading = pose_at(centerline, 0, len(centerline) - 1, arc)
    ahead_x, ahead_y, _ = pose_at(centerline, 0, len(centerline) - 1, arc + COMMAND_AHEAD_M)
    return (ahead_y - y) * np.cos(heading) - (ahead_x - x) * np.sin(heading)
