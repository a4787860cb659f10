"""Writes town logs."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pseudosim.datasets.open_format import HEADER
from pseudosim.datasets.open_format.ego import STEP_US
from pseudosim.datasets.open_format.header import read_header
from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.datasets.town.tables import body_poses, write_drive, write_map
from pseudosim.datasets.town.traffic import simulate
from pseudosim.errors import InputError
from pseudosim.scene.vehicle import PACIFICA

EPOCH_US = 1_750_000_000_000_000
SHORTEST_S, LONGEST_S = 10, 600
MOST_LOGS = 100_000


def write_town(
    directory: str | os.PathLike[str],
    logs: int,
    seed: int,
    *,
    seconds: float = 20.0,
    sensors: SensorSettings | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[Path]:
    """Each log has a district of its own, and depends only on the seed, its number and the settings.

    Logs that are there already are kept. `progress` is told how many steps are done, and how many there are.
    """
    if not 1 <= logs <= MOST_LOGS or seed < 0:
        raise InputError(f"A town has 1 to {MOST_LOGS:,} logs and a seed of 0 or more, not {logs} and {seed}.")
    if not SHORTEST_S <= seconds <= LONGEST_S:
        raise InputError(f"A town log lasts {SHORTEST_S} to {LONGEST_S} s, not {seconds:g}.")
    settings = json.loads(json.dumps({"seconds": float(seconds), "sensors": sensors and asdict(sensors)}))
    folders = [Path(directory) / f"town-{seed}-{index:04d}" for index in range(logs)]
    notes = [{"town": {"seed": seed, "index": index, **settings}} for index in range(logs)]
    written = [_is_written(folder, note) for folder, note in zip(folders, notes, strict=True)]
    steps = round(seconds * 1e6 / STEP_US)
    per_log = 1 + (len(sensors.captures(steps * STEP_US)) if sensors else 0)

    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, logs * per_log)

    advance(per_log * sum(written))
    for index in np.flatnonzero(np.logical_not(written)).tolist():
        drive = simulate(np.random.default_rng([seed, index]), seconds)
        times_us = EPOCH_US + index * 3_600_000_000 + np.arange(len(drive.ego)) * STEP_US
        with LogWriter(folders[index], PACIFICA, notes=notes[index], check=False) as log:
            poses = body_poses(drive)
            if sensors:
                from pseudosim.datasets.town.recorder import record

                poses = record(log, drive, times_us, sensors, np.random.default_rng([seed, index, 1]), advance)
            write_map(log, drive.network)
            write_drive(log, drive, times_us, poses)
        advance(1)
    return folders


def _is_written(folder: Path, notes: dict[str, Any]) -> bool:
    if not (folder / HEADER).is_file():
        return False
    if read_header(folder).notes != notes:
        raise InputError(f"{folder} holds a log made with other settings. Remove it, or choose another folder or seed.")
    return True
