"""An official split as it lies on disk: its logs, its scenes and its Stage-2 pickles, all checked before use."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pseudosim.datasets import open_dataset
from pseudosim.datasets.dataset import Dataset
from pseudosim.datasets.nuplan.openscene import OpenSceneLog
from pseudosim.errors import InputError
from pseudosim.navsim.official import OfficialScene, Start
from pseudosim.navsim.problems import Problems
from pseudosim.navsim.split import Group, Split, read_split
from pseudosim.navsim.synthetic import load_synthetic
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import NOW, Scene

ADJACENT_US = 550_000  # extended comfort compares scenes that are at most this far apart
PICKLES = "synthetic_scene_pickles"
_REPAIR = "Fix or download these again."


@dataclass(frozen=True)
class Benchmark:
    name: str
    two_stage: bool
    dataset: Dataset  # the split's logs only
    scenes: list[OfficialScene]  # by log, then in time order
    tokens: frozenset[str]  # of both stages, as the split asks for them, whether or not they were found

    def by_log(self) -> dict[str, list[OfficialScene]]:
        logs = defaultdict(list)
        for scene in self.scenes:
            logs[scene.log].append(scene)
        return dict(logs)


def open_benchmark(
    data: Path | str | None, split: Path | str, maps: Path | str | None = None, stage_two: Path | None = None
) -> Benchmark:
    """`data` defaults to `OPENSCENE_DATA_ROOT`, and `stage_two`, the Stage-2 download, to `<data>/<split>`."""
    problems = Problems()
    benchmark = Survey(data, read_split(split), maps, problems).benchmark(stage_two)
    problems.raise_any(f"The split {benchmark.name} cannot be used.")
    return benchmark


def data_root(data: Path | str | None) -> Path:
    named = data or os.environ.get("OPENSCENE_DATA_ROOT")
    if not named:
        raise InputError("Name the data folder, the one that holds navsim_logs, with --data or OPENSCENE_DATA_ROOT.")
    return Path(named).expanduser().absolute()


class Survey:
    """Reads a split's files once and notes all that is wrong with them. `check` is shown every scene."""

    def __init__(
        self,
        data: Path | str | None,
        split: Split,
        maps: Path | str | None,
        problems: Problems,
        check: Callable[[Scene], None] | None = None,
        sensors: bool = True,
        scratch: Path | None = None,
    ) -> None:
        """`scratch` is a private folder, in which Stage-2 scenes are kept once they are read."""
        self._scratch = scratch
        self._root, self._split, self._problems, self._check = data_root(data), split, problems, check
        folder = self._root / "navsim_logs" / (split.data_split or "")
        everything = open_dataset(folder if folder.is_dir() else self._root, maps)
        names = sorted(everything.handles if split.log_names is None else split.log_names)
        absent = [name for name in names if name not in everything.handles]
        problems.add("Missing logs", f"Put them in {everything.path}, or name the right data folder.", *absent)
        self._handles = [everything.handles[name] for name in names if name in everything.handles]
        if not sensors:  # listing a log's images takes as long as the rest of it
            self._handles = [
                replace(handle, sensors=None) if isinstance(handle, OpenSceneLog) else handle
                for handle in self._handles
            ]
        self._sensors, self._incomplete = sensors, bool(absent)
        self._roads: dict[str, RoadMap] = {}

    def benchmark(self, stage_two: Path | None = None) -> Benchmark:
        split = self._split
        group_of = {token: group for group in split.groups for token in group[:2]}
        wanted = tuple(group_of) if split.tokens is None and group_of else split.tokens
        scenes = list(islice(self._stage_one(None if wanted is None else set(wanted)), split.max_scenes))
        found = {scene.token for scene in scenes}
        missing = [] if len(scenes) == split.max_scenes else [token for token in wanted or () if token not in found]
        self._note_missing(missing, bool(scenes))
        listed = found.union(missing)
        dataset = Dataset(self._root, [handle for handle in self._handles if handle.name in self._roads])
        if not group_of:
            return Benchmark(split.name, False, dataset, scenes, frozenset(listed))

        groups = [group for group in split.groups if listed.intersection(group[:2])]
        halves = [token for group in groups for token in group[:2] if token not in listed]
        self._problems.add("Tokens that the mapping pairs but the filter leaves out", "List both of a pair.", *halves)
        alone = sorted(listed - group_of.keys())
        self._problems.add("Tokens without Stage-2 starts", "Add them to reactive_all_mapping, or drop them.", *alone)
        log_of = {scene.token: scene.log for scene in scenes}
        synthetic = {token: log_of.get(group.now) for group in groups for pair in group.pairs for token in pair}
        starts = self._starts(self._pickle_folder(stage_two), synthetic)
        scenes = [_with_starts(scene, group_of[scene.token], starts) for scene in scenes if scene.token in group_of]
        return Benchmark(split.name, True, dataset, scenes, frozenset(listed.union(synthetic)))

    def _stage_one(self, wanted: set[str] | None) -> Iterator[OfficialScene]:
        """NAVSIM's windows. Each scene's partner is the one before it in the split, if that is adjacent."""
        for handle in self._handles:
            try:
                log = handle.read()
            except InputError as fault:
                self._problems.add("Logs or maps that cannot be read", _REPAIR, fault)
                self._incomplete = True
                continue
            keyframes, before = log.keyframes, None
            times_us = log.times_us[keyframes.frames]
            for index in range(NOW, len(times_us) - self._split.future_frames, self._split.frame_interval):
                token = str(keyframes.tokens[index])
                if (wanted is None or token in wanted) and len(keyframes.routes[index]):
                    self._roads[log.name] = log.road
                    if self._check:
                        self._check(log.scene_at(index))
                    adjacent = before is not None and times_us[index] - times_us[before] <= ADJACENT_US
                    yield OfficialScene(token, log.name, str(keyframes.tokens[before]) if adjacent else None)
                    before = index

    def _note_missing(self, missing: list[str], any_found: bool) -> None:
        split = self._split
        advice = (
            f"A scene needs a route, {NOW} frames before it and {split.future_frames} after it, and a place on the "
            f"filter's frame_interval of {split.frame_interval}. Check that the data folder holds this split's logs."
        )
        if self._incomplete:
            self._problems.add("Scenes that were not found", "They may be in the logs above.", *missing)
        elif missing:
            self._problems.add("Tokens of the split that are no scene of its logs", advice, *missing)
        elif not any_found:
            self._problems.add("Splits that select no scene", advice, split.path)

    def _pickle_folder(self, given: Path | None) -> Path:
        """The official place; else beside the split's `config` folder; else navhard's, which holds its subsets."""
        if given is not None:
            return given.absolute() if given.name == PICKLES else given.absolute() / PICKLES
        homes = [self._root / self._split.name, *self._split.path.parents[2:3], self._root / "navhard_two_stage"]
        return next((home for home in homes if (home / PICKLES).is_dir()), homes[0]) / PICKLES

    def _starts(self, folder: Path, log_of: dict[str, str | None]) -> dict[str, Start]:
        """File names say nothing about tokens, so every file is opened until all are found."""
        starts: dict[str, Start] = {}
        faults = []
        for path in sorted(folder.glob("[!.]*.pkl")):
            try:
                loaded = load_synthetic(path)
                if loaded.token in log_of and loaded.token not in starts:
                    log = log_of[loaded.token]
                    scene = loaded.scene(log, self._roads[log], self._sensors) if log else None
                    start = Start(loaded.token, path)
                    if scene and self._scratch:
                        start = start.with_copy(scene, self._scratch / str(len(starts)))
                    starts[loaded.token] = start
                    if scene and self._check:
                        self._check(scene)
            except InputError as fault:
                faults.append(fault)
            if len(starts) == len(log_of):
                return starts
        self._problems.add("Stage-2 pickles that cannot be read", _REPAIR, *faults)
        advice = f"Unpack the split's Stage-2 download so that its pickles lie in {folder}."
        self._problems.add("Missing Stage-2 scenes", advice, *(token for token in log_of if token not in starts))
        return starts


def _with_starts(scene: OfficialScene, group: Group, starts: dict[str, Start]) -> OfficialScene:
    pairs = [(starts[now], starts[previous]) for now, previous in group.pairs if {now, previous} <= starts.keys()]
    if scene.token == group.now:
        return replace(scene, partner=group.previous, starts=tuple(pairs))
    return replace(scene, partner=group.now, starts=tuple((previous, now) for now, previous in pairs))
