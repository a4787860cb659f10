"""Staleness: what each of a scene's results should have been made from, against what it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pseudosim_assets.inputs.catalog import LogEntry, SceneEntry
from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import Settings
from pseudosim_assets.resources.store import (
    DAMAGED,
    NEW,
    PENDING,
    WHOLE,
    DamagedError,
    Inputs,
    Part,
    Record,
    read_record,
)

if TYPE_CHECKING:
    from pseudosim_assets.stages.base import Stage


@dataclass(frozen=True)
class Setup:
    """All that decides results, apart from the logs."""

    home: Home
    settings: Settings
    planners: tuple[PlannerInfo, ...]
    libraries: dict[str, str]  # the version of each source's motion library
    filmed: frozenset[str]  # the sources that have camera images
    by_source: dict[str, Settings] = field(default_factory=dict)  # of those that bring defaults of their own


@dataclass(frozen=True)
class Verdict:
    """On one asset of one scene. Stored parts that are not wanted any more stay in the file, unused."""

    stored: Record | None
    wanted: dict[str, Inputs]
    stale: dict[str, str]  # the cause, for each wanted part that is missing or out of date
    damaged: bool = False

    @cached_property
    def fresh_parts(self) -> dict[str, Part]:
        return {name: (self.stored or {})[name] for name in self.wanted if name not in self.stale}

    @property
    def fresh(self) -> bool:
        return self.stored is not None and not self.stale

    @property
    def cause(self) -> str | None:
        return None if self.fresh else next(iter(self.stale.values()), DAMAGED if self.damaged else NEW)


class SceneState:
    """Reads only records, so it is cheap. Without a memo, the other files of a result are taken on trust."""

    def __init__(self, setup: Setup, log: LogEntry, entry: SceneEntry, memo: Memo | None = None) -> None:
        from pseudosim_assets.stages import STAGES

        self.setup, self.log, self.entry, self._memo = setup, log, entry, memo
        self.id, self.log_digest, self.sensors = entry.id, log.digest, log.sensors
        self.settings = setup.by_source.get(log.source, setup.settings)
        self.stages = {name: stage for name, stage in STAGES.items() if stage.applies_to(entry)}
        self._verdicts: dict[str, Verdict] = {}

    def verdict(self, asset: str) -> Verdict:
        if asset not in self._verdicts:
            self._verdicts[asset] = self._judge(self.stages[asset], *self._read(asset))
        return self._verdicts[asset]

    def replace_record(self, asset: str, record: Record) -> None:
        """After `asset` was written, which changes the verdicts on later ones."""
        self._verdicts = {name: self._verdicts[name] for name in self._before(asset) if name in self._verdicts}
        self._verdicts[asset] = self._judge(self.stages[asset], record, False)

    def version(self, asset: str, part: str = WHOLE) -> str:
        verdict = self.verdict(asset)
        fresh = verdict.fresh_parts.get(part)
        return fresh.version if fresh else PENDING + verdict.stale.get(part, NEW)

    def facts(self, asset: str, part: str = WHOLE) -> dict[str, Any]:
        """Empty unless the part is fresh."""
        fresh = self.verdict(asset).fresh_parts.get(part) if asset in self.stages else None
        return fresh.facts if fresh else {}

    def failed_parts(self, asset: str) -> dict[str, Part]:
        """Fresh parts with failures, which the next run tries again. In a filtered scene they do not matter."""
        failed = {name: part for name, part in self.verdict(asset).fresh_parts.items() if part.facts.get("failures")}
        return {} if failed and self.stages[asset].filtered and self.reason else failed

    def reason_before(self, asset: str) -> str | None:
        """Why an earlier stage filtered the scene."""
        if asset in self.stages and not self.stages[asset].filtered:
            return None
        for name in self._before(asset):
            if self.stages[name].cameras and self.log.source not in self.setup.filmed:
                continue  # planners without cameras keep a source that has none
            if reason := self.facts(name).get("reason"):
                return reason
        return None

    @property
    def reason(self) -> str | None:
        return self.reason_before("planner_outputs")

    @property
    def last_bank_was_filtered(self) -> bool:
        """Even if that bank is stale."""
        stored = self.verdict("start_states").stored or {}
        return WHOLE in stored and bool(stored[WHOLE].facts.get("reason"))

    @property
    def may_be_kept_now(self) -> bool:
        """Only a new bank can tell."""
        return self.last_bank_was_filtered and not self.reason

    @property
    def kept(self) -> bool | None:
        """None while a stage that could filter it is not fresh."""
        if self.reason:
            return False
        return all(self.verdict(name).fresh for name in self._before("planner_outputs")) or None

    @property
    def rendered(self) -> bool:
        return self.entry.cameras and self.log.source in self.setup.filmed

    @property
    def two_stage(self) -> bool:
        return self.entry.official is None or bool(self.entry.official.starts)

    @property
    def rejected_by_rendering(self) -> dict[int, str]:
        return {int(start): why for start, why in self.facts("camera_bundles").get("rejected", {}).items()}

    @property
    def bank_version(self) -> str:
        """Of the starts that are left after rendering."""
        generated = self.version("start_states")
        if self.rendered and (rendered := self.version("camera_bundles")).startswith(PENDING):
            return rendered
        return generated + "".join(f"-{start}" for start in sorted(self.rejected_by_rendering))

    def asset_version(self, asset: str) -> str:
        return digest(self.reason_before(asset), [part.version for part in self.verdict(asset).fresh_parts.values()])

    @property
    def published_version(self) -> str | None:
        """Of its rows in the warehouse; None if it has none."""
        return digest(self.kept, list(map(self.asset_version, self.stages))) if self.verdict("scenes").fresh else None

    def _before(self, asset: str) -> Iterator[str]:
        for name in self.stages:
            if name == asset:
                return
            yield name

    def _read(self, asset: str) -> tuple[Record | None, bool]:
        try:
            return read_record(self.setup.home.result(asset, self.id), self._memo or Memo()), False
        except DamagedError:
            return None, True

    def _judge(self, stage: "Stage", stored: Record | None, damaged: bool) -> Verdict:
        wanted = {name: {**inputs, logic_of(stage): str(stage.logic)} for name, inputs in stage.wanted(self).items()}
        stale = {}
        for name, inputs in wanted.items():
            part = (stored or {}).get(name)
            if part is None or part.inputs != inputs:
                unmade = DAMAGED if damaged else NEW if stored is None else stage.unmade(name)
                stale[name] = _cause(inputs, part, unmade)
            elif self.damaged_folders(part):
                stale[name], damaged = DAMAGED, True
        return Verdict(stored, wanted, stale, damaged)

    def damaged_folders(self, part: Part) -> list[str]:
        memo, root = self._memo, self.setup.home.root
        return [folder for folder, content in part.folders.items() if memo and memo.content(root / folder) != content]


def logic_of(stage: "Stage") -> str:
    return f"the logic of {stage.name}"


def _cause(inputs: Inputs, part: Part | None, unmade: str) -> str:
    """The first cause along the chain of results, since that is the one that a person made."""
    if pending := next((value for value in inputs.values() if value.startswith(PENDING)), None):
        return pending.removeprefix(PENDING)
    if part is None:
        return unmade
    changed = (name for name in inputs | part.inputs if inputs.get(name) != part.inputs.get(name))
    return f"{next(changed)} changed"
