"""Scores plans in one scene."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from pseudosim.errors import InputError
from pseudosim.explanation import Explanation, explain
from pseudosim.metrics.comfort import history_states
from pseudosim.metrics.judge import Findings, Judge
from pseudosim.metrics.progress import ego_progress
from pseudosim.metrics.protocols import FORGIVABLE, TERMS, Protocol, protocol_named, too_late
from pseudosim.planners.pdm_closed import PdmClosed
from pseudosim.planners.rule_based import Moment
from pseudosim.plans import HORIZON_S, as_plans, check_values
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import HISTORY, HORIZON, NOW, Scene
from pseudosim.simulation.admission import reactive
from pseudosim.simulation.objects import replayed
from pseudosim.simulation.red_lights import red_lights
from pseudosim.simulation.reference import references_of, resample, sampling_at
from pseudosim.simulation.route import lanes_of
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import PUBLIC_COLUMNS, STEPS, STEPS_PER_FRAME, VX, logged_states
from pseudosim.simulation.tracker import drive, largest_offsets
from pseudosim.simulation.traffic import NO_TRAFFIC
from pseudosim.threads import spread

MAX_OBJECTS = 5_000  # in one scene
_CHUNK = 256  # plans whose states fit the processor's cache
_REVERSING_SPEED = -0.5


@dataclass(frozen=True, eq=False)
class Scores:
    """One value per plan. Sub-scores are those after the human filter; `raw` has them before it."""

    protocol: str
    score: Floats
    nc: Floats
    dac: Floats
    ddc: Floats
    tlc: Floats
    ep: Floats
    ttc: Floats
    lk: Floats
    hc: Floats
    ec: Floats  # NaN unless a plan from 0.5 s away was there to compare with
    raw: dict[str, Floats]
    progress_m: Floats
    endpoint: Floats  # (N, 2) where the simulated rear axle ends, in the ego frame
    end_heading: Floats
    end_speed: Floats
    broken_at: dict[str, Ints]  # for NC, DAC, DDC and TTC, the step at which the raw rule breaks, or −1
    tracking_error_m: Floats  # the farthest that it strays to the side of the plan
    reverses: Bools
    states: Floats | None = None  # (N, 41, 11) in the world

    @property
    def terms(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in TERMS}

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: join([value[name] for value in values]) for name in values[0]}
            return np.concatenate(values) if isinstance(values[0], np.ndarray) else values[0]

        return cls(*(join([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class Scorer:
    """Prepares a scene once, then scores any number of plans in it. Safe to share between threads.

    `traffic` is "reactive" or "replay". By default it is the protocol's; `navsim-v1` only replays.
    """

    def __init__(
        self,
        scene: Scene,
        protocol: str | Protocol = "navsim-v2",
        traffic: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.scene, self.protocol, self.threads = scene, protocol_named(protocol), threads
        self.traffic = traffic or self.protocol.traffic
        self._time_us = int(scene.times_us[NOW])
        self._setting = setting = Setting.of(scene.road, scene.vehicle, scene.ego[NOW], scene.route)
        frames = self._frames_needed()
        self._tracks = scene.tracks.frames(slice(NOW, HISTORY + frames))
        if self.traffic == "reactive":
            objects, drivers = reactive(scene.road, self._tracks, setting.box)
        else:
            objects, drivers = replayed(self._tracks, setting.box, self.protocol.version > 1), NO_TRAFFIC
        shown = NOW + np.arange(STEPS) // STEPS_PER_FRAME
        lights = red_lights(scene.road, scene.lights, lanes_of(scene.road, scene.route), shown)
        history = history_states(scene.times_us[:HISTORY], scene.ego[:HISTORY])
        self._judge = Judge(setting, lights, objects, drivers, self.protocol.version, history)

        best = PdmClosed().reference(setting, Moment.now(setting, scene.tracks, scene.lights), self.protocol)
        references = resample(best[None], sampling_at(self._time_us, np.arange(STEPS) * 100_000))
        has_human = not scene.synthetic and self.protocol.version > 1
        if has_human:
            references = np.concatenate([references, self._references(*as_plans(scene.human_plan[None]))])
        rollouts = setting.drive(references)
        findings = replace(self._judge, history=None)(rollouts)
        terms = findings.terms()
        self.reference = {name: float(terms[name][0]) for name in FORGIVABLE}
        self.human = {name: float(terms[name][1]) for name in FORGIVABLE} if has_human else None
        self._forgiven = [name for name, value in (self.human or {}).items() if value == 0]
        self._reference = rollouts[:1]
        # The reference's collisions depend on the plan that the traffic reacts to; the rest of its worth does not.
        self._reference_m = float((findings.progress_m * self.protocol.multiplier({**terms, "nc": np.ones(1)}))[0])

    def _frames_needed(self) -> int:
        scene, is_v1 = self.scene, self.protocol.version == 1
        if self.traffic not in ("reactive", "replay"):
            raise InputError(f'Traffic is "reactive" or "replay", not {self.traffic!r}.')
        if is_v1 and self.traffic == "reactive":
            raise InputError(f'{self.protocol.name} has no reactive traffic: use traffic="replay".')
        frames = HORIZON + 2 * is_v1
        if scene.future_frames < frames:
            raise InputError(
                f"Scene {scene.token} has {scene.future_frames} future frames; {self.protocol.name} needs {frames}."
            )
        if len(scene.tracks) > MAX_OBJECTS:
            raise InputError(f"Scene {scene.token} has {len(scene.tracks):,} objects; the limit is {MAX_OBJECTS:,}.")
        return frames

    def score(self, poses: Any, interval_s: float | None = None, keep_states: bool = False) -> Scores:
        """`poses` is (N, 8, 3) or (N, 40, 3): x, y and heading in the ego frame, every 0.5 s or 0.1 s.

        Other samplings need `interval_s`. A plan's result does not depend on the others.
        """
        plans, interval_s = as_plans(poses, interval_s)
        check_values(plans)
        if len(plans) <= _CHUNK:
            return self._score(plans, interval_s, keep_states)
        parts: dict[int, Scores] = {}

        def work(first: int, stop: int) -> None:
            for start in range(first, stop, _CHUNK):
                parts[start] = self._score(plans[start : start + _CHUNK], interval_s, keep_states)

        spread(work, len(plans), _CHUNK, self.threads)
        return Scores.joined([parts[start] for start in sorted(parts)])

    def explain(self, poses: Any, interval_s: float | None = None) -> Explanation:
        """What happened to one (8, 3) plan, and which rules it broke."""
        plans, interval_s = as_plans(np.asarray(poses)[None], interval_s)
        check_values(plans)
        rollout = self._setting.drive(self._references(plans, interval_s))
        findings = self._judge(rollout)
        uncounted = [rule for rule, late in self._too_late(findings).items() if late[0]]
        return explain(self._judge, rollout, findings, self._tracks, self._forgiven, uncounted)

    def _too_late(self, findings: Findings) -> dict[str, Bools]:
        if not self.scene.synthetic or self.protocol.second_stage_s >= HORIZON_S:
            return {}
        steps = findings.steps() | {"tlc": findings.tlc_step, "lk": findings.lk_step}
        return {rule: too_late(step, self.protocol) for rule, step in steps.items()}

    def _references(self, plans: np.ndarray, interval_s: float) -> Floats:
        return references_of(plans, interval_s, self._setting.state, self._time_us)

    def _score(self, plans: np.ndarray, interval_s: float, keep_states: bool) -> Scores:
        protocol, pose = self.protocol, self._setting.state
        references = self._references(plans, interval_s)
        rollouts = self._setting.drive(references)
        findings = self._judge(rollouts, self._reference)
        raw = findings.terms()
        reference_m = self._reference_m * findings.encounters.reference_nc
        raw["ep"] = ego_progress(findings.progress_m, protocol.multiplier(raw), reference_m, protocol.version == 1)
        terms = {**raw, **{name: np.ones(len(plans)) for name in self._forgiven}, "ec": np.full(len(plans), np.nan)}
        terms |= {rule: np.where(late, 1.0, terms[rule]) for rule, late in self._too_late(findings).items()}
        end = to_local(rollouts[:, -1, :3], pose[:3])
        return Scores(
            protocol.name,
            protocol.score(terms, raw),
            **terms,
            raw=raw,
            progress_m=findings.progress_m,
            endpoint=end[:, :2],
            end_heading=end[:, 2],
            end_speed=rollouts[:, -1, VX].copy(),
            broken_at=findings.steps(),
            tracking_error_m=largest_offsets(rollouts, references),
            reverses=rollouts[:, :, VX].min(axis=1) < _REVERSING_SPEED,
            states=rollouts[..., :PUBLIC_COLUMNS] if keep_states else None,
        )


def simulate(scene: Scene, poses: Any, interval_s: float | None = None) -> Floats:
    """The (N, 41, 11) world states that plans lead to. These do not depend on map or traffic."""
    plans, interval_s = as_plans(poses, interval_s)
    check_values(plans)
    references = references_of(plans, interval_s, scene.pose, int(scene.times_us[NOW]))
    return drive(references, logged_states(scene.ego[NOW]), float(scene.vehicle.wheelbase))[..., :PUBLIC_COLUMNS]
