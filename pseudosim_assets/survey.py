"""One look at a home and its sources: what there is to compute, and the state of each result."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim_assets.inputs import library, models
from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry, registered_logs, start_image_folders
from pseudosim_assets.inputs.roster import roster
from pseudosim_assets.outcome import Failure, Progress, Request
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.resources.store import DAMAGED, NEW, PENDING, WHOLE, DamagedError, Part, read_record
from pseudosim_assets.stages import STAGES
from pseudosim_assets.stages.state import SceneState, Setup

LEADERBOARD = "leaderboard"
ASSETS = ("scenes", library.ASSET, models.ASSET, *list(STAGES)[1:], LEADERBOARD)
RETRY = "failed plans are tried again"
_SCORINGS_KEPT = 10_000  # scenes × planners × protocols
_ONLY_IF_KEPT = ("planner_outputs", "stage_scores", "final_scores")
_NO_IMAGES = "Planner {0} needs cameras, and no source has images. Add one that has, or `pseudosim remove` the planner."


@dataclass
class Tally:
    """One asset's state, in scenes."""

    fresh: int = 0
    stale: int = 0
    missing: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def why(self) -> str:
        return "; ".join(f"{cause} ({scenes})" for cause, scenes in self.causes.most_common())

    def count(self, cause: str | None, exists: bool, scenes: int = 1) -> None:
        if cause is None:
            self.fresh += scenes
            return
        self.stale += scenes * exists
        self.missing += scenes * (not exists)
        self.causes[cause] += scenes


class Survey:
    def __init__(self, home: Home, request: Request | None = None, progress: Progress | None = None) -> None:
        self.home, self.request, self.progress = home, request or Request(), progress or Progress()
        self.memo = home.memo()
        self._states: dict[str, SceneState] = {}
        settings, registry = read_settings(home), home.registry()
        logs, unreadable = registered_logs(home, self.memo, self.progress)
        planners, unloadable = roster(home, self.memo)
        self.failures = unreadable + unloadable
        self._check_scenes(logs)
        filmed = frozenset(log.source for log in logs if log.sensor_folders)
        sources = dict.fromkeys(log.source for log in logs if log.scenes and not log.scenes[0].official)
        libraries = {source: library.version(home, source, self.memo) for source in sources}
        own = {name: read_settings(home, source) for name, source in registry.sources.items() if source.defaults}
        self.setup = Setup(home, settings, planners, libraries, filmed, own)
        meant = set(self.request.scenes or (scene.id for log in logs for scene in log.scenes))
        self._rendered = _switched(registry.cameras, self.request.cameras, meant)
        self._driven = _switched(registry.closed_loop, self.request.closed_loop, meant)
        self.logs = [self._with_sensors(self._with_options(log)) for log in logs]
        self.failures += [
            Failure("planner_outputs", _NO_IMAGES.format(planner.name), planner=planner.name)
            for planner in planners
            if planner.cameras and logs and not filmed
        ]
        self.memo.save()

    def remember_request(self) -> None:
        """Scenes stay rendered, or driven in closed loop, until a request says otherwise."""
        if (self.request.cameras, self.request.closed_loop) != (None, None):
            with self.home.changing_registry() as registry:
                registry.cameras, registry.closed_loop = sorted(self._rendered), sorted(self._driven)

    def states(self, only: Collection[str] | None = None) -> Iterator[SceneState]:
        wanted = None if only is None else set(only)
        for log in self.logs:
            yield from (self.state_of(log, entry) for entry in log.scenes if wanted is None or entry.id in wanted)

    def state_of(self, log: LogEntry, entry: SceneEntry) -> SceneState:
        """Kept until `forget` if there is room, and else read anew each time, so that memory stays bounded."""
        state = self._states.get(entry.id) or SceneState(self.setup, log, entry, self.memo)
        scorings = 1 + len(self.setup.planners) * len(self.setup.settings.scoring.protocols)
        if len(self._states) * scorings < _SCORINGS_KEPT:
            self._states[entry.id] = state
        return state

    def forget(self, scenes: Collection[str] | None = None) -> None:
        """After results of these scenes, or of any, have changed."""
        for scene in list(self._states) if scenes is None else scenes:
            self._states.pop(scene, None)

    def state(self, scene: str) -> SceneState:
        self._check_scenes(self.logs, [scene])
        return next(self.states([scene]))

    def scenes_in(self, source: str) -> int:
        return sum(len(log.scenes) for log in self.logs if log.source == source)

    @property
    def scene_count(self) -> int:
        return sum(len(log.scenes) for log in self.logs)

    @property
    def models(self) -> list[models.Model]:
        """Of the planners that pseudosim trains itself, and that have a source to run on."""
        usable = (planner for planner in self.setup.planners if self.setup.filmed or not planner.cameras)
        return list(dict.fromkeys(planner.model for planner in usable if planner.model))

    def leaderboard(self) -> Part | None:
        """Its record, if it and the warehouse are whole."""
        try:
            record = read_record(self.home.result(LEADERBOARD, "all"), self.memo)
        except DamagedError:
            return None
        whole = record and record[WHOLE].folders == {self.home.warehouse.name: self.memo.content(self.home.warehouse)}
        return record[WHOLE] if record and whole else None

    def tallies(self) -> dict[str, Tally]:
        tallies = {asset: Tally() for asset in ASSETS}
        for source, version in self.setup.libraries.items():
            cause = version.removeprefix(PENDING) if version.startswith(PENDING) else None
            tallies[library.ASSET].count(
                cause, self.home.result(library.ASSET, source).exists(), self.scenes_in(source)
            )
        if self.models:
            unfit = next((model for model in self.models if model.cause(self.memo)), self.models[0])
            tallies[models.ASSET].count(unfit.cause(self.memo), unfit.path.exists(), self.scene_count)
        board, ever_published = self.leaderboard(), self.home.result(LEADERBOARD, "all").exists()
        published = dict(board.facts["scenes"]) if board else {}
        for state in self.states():
            verdicts = {asset: state.verdict(asset) for asset in state.stages}
            for asset, verdict in verdicts.items():
                cause = verdict.cause or (RETRY if state.failed_parts(asset) else None)
                if verdict.stale and state.may_be_kept_now and asset in _ONLY_IF_KEPT:
                    cause = f"{cause}, so a filtered scene may pass now"
                tallies[asset].count(cause, verdict.stored is not None or verdict.damaged)
            shown = published.pop(state.id, None)
            cause = next((verdict.cause for verdict in verdicts.values() if verdict.cause), None)
            if cause is None and shown != state.published_version:
                cause = "results changed" if board else DAMAGED if ever_published else NEW
            tallies[LEADERBOARD].count(cause, shown is not None or (ever_published and not board))
        if published:
            tallies[LEADERBOARD].count("scenes were removed", True, len(published))
        self.memo.save(drop_unused=True)
        return tallies

    def _check_scenes(self, logs: list[LogEntry], scenes: Collection[str] | None = None) -> None:
        wanted = set(self.request.scenes if scenes is None else scenes)
        if unknown := wanted.difference(scene.id for log in logs for scene in log.scenes):
            raise InputError(
                f"No source has the scene {', '.join(sorted(unknown)[:5])}. "
                '`pseudosim sql "select scene from scenes"` lists those that have run.'
            )

    def _with_options(self, log: LogEntry) -> LogEntry:
        watched = log.source in self.setup.filmed and any(planner.cameras for planner in self.setup.planners)
        scenes = (
            replace(
                scene,
                cameras=not scene.official and (watched or scene.id in self._rendered),
                closed_loop=scene.id in self._driven,
            )
            for scene in log.scenes
        )
        return replace(log, scenes=tuple(scenes))

    def _with_sensors(self, log: LogEntry) -> LogEntry:
        """Sensor files are hashed only if something reads them."""

        def content(folders: Sequence[Path]) -> str:
            label = f"Checking the images of {log.handle.name}"
            return digest([self.memo.content(folder) for folder in self.progress.track(label, folders)])

        planners = self.setup.planners
        if any(planner.sensors for planner in planners) or any(scene.cameras for scene in log.scenes):
            log = replace(log, sensors=content(log.sensor_folders))
        if any(planner.cameras for planner in planners) and any(scene.official for scene in log.scenes):
            log = replace(log, start_images=content(start_image_folders(log, self.memo)))
        return log


def _switched(scenes: Collection[str], wanted: bool | None, meant: set[str]) -> set[str]:
    return set(scenes) if wanted is None else meant.union(scenes) if wanted else set(scenes) - meant
