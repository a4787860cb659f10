"""What a study has measured in one scene: a part per planner, and the part `WHOLE` for the scene itself."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from pseudosim_assets.inputs.roster import PlannerInfo
from pseudosim_assets.resources import store
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.store import WHOLE, DamagedError, Inputs, Record, Stored


@dataclass(frozen=True)
class EvidenceFile:
    path: Path
    inputs: Inputs  # all that decides it, but for the planners
    planners: Sequence[PlannerInfo]

    def missing(self) -> tuple[PlannerInfo, ...]:
        """The planners that are still to be measured. Those that failed are tried again."""
        sound = self._sound()
        return tuple(planner for planner in self.planners if planner.name not in sound)

    def add(self, parts: Mapping[str, tuple[pa.Table, dict[str, Any]]]) -> None:
        """Each part's rows and facts. The file's other sound parts stay, also of planners that sit this study out."""
        record, wanted = self._sound(), self._wanted()
        tables = {name: table for name, table in Stored(self.path).tables().items() if name in record} if record else {}
        for name, (table, facts) in parts.items():
            tables[name], record[name] = table, store.make_part(wanted[name], table, facts, {})
        store.write(self.path, record, tables, {})

    def _wanted(self) -> dict[str, Inputs]:
        return {WHOLE: self.inputs} | {one.name: self.inputs | {"planner": one.key} for one in self.planners}

    def _sound(self) -> Record:
        with suppress(DamagedError):
            stored, wanted = store.read_record(self.path, Memo()) or {}, self._wanted()
            return {
                name: part
                for name, part in stored.items()
                if wanted.get(name, self.inputs).items() <= part.inputs.items() and not part.facts.get("failures")
            }
        return {}
