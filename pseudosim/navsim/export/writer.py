"""Lays generated banks out as NAVSIM's data root, with the split's YAML files."""

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml

from pseudosim.errors import InputError
from pseudosim.evaluation import Case
from pseudosim.files import write_whole
from pseudosim.navsim.benchmark import PICKLES
from pseudosim.navsim.classes import Pickler, official_pickle
from pseudosim.navsim.export.images import ImageFolder
from pseudosim.navsim.export.layers import Placement
from pseudosim.navsim.export.maps import MapsFolder
from pseudosim.navsim.export.records import Cameras, log_frames, synthetic_record
from pseudosim.navsim.split import Group
from pseudosim.scene.log import Log
from pseudosim.scene.scene import HISTORY, HORIZON, NOW, Scene

DATA_SPLIT = "test"
CONFIG = Path("config", "train_test_split")


class ExportScene(NamedTuple):
    log: Log
    token: str
    cases: Callable[[], Sequence[Case]]  # Stage 2, each with its partner 0.5 s earlier; a long log's fill the memory
    rendered: bool = False  # whether they have images


@dataclass(frozen=True)
class Exported:
    split: Path
    groups: list[Group]
    images: int
    left_out: dict[str, str]  # token to reason
    unrendered: list[str]  # the scenes whose starts were exported without images
    missing_images: int  # that the logs lack


def export_split(folder: Path, name: str, scenes: Iterable[ExportScene]) -> Exported:
    """`scenes` come log by log. The folder must be new or empty, and is filled only once all is written."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in ("config", "maps", "navsim_logs", "sensor_blobs"):
        raise InputError(f"{name!r} cannot name a split. Use letters, digits and underscores, as in my_two_stage.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Export into a new folder.")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=folder.absolute().parent) as draft:
        writer = _Writer(Path(draft, "root"), name)
        for _, of_log in groupby(scenes, lambda scene: scene.log.name):
            writer.add_log(list(of_log))
        writer.finish()
        folder.mkdir(exist_ok=True)
        for entry in writer.root.iterdir():
            shutil.move(entry, folder)
    images = len(writer.recorded) + len(writer.rendered)
    split = folder / CONFIG / f"{name}.yaml"
    return Exported(split, writer.groups, images, writer.left_out, writer.unrendered, len(writer.recorded.missing))


class _Quoting(yaml.SafeDumper):
    """PyYAML leaves 7712653347183e698 bare, and Hydra then reads it as a number."""


_Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "'"))


def _cameras(folder: ImageFolder, log: str, scene: Scene) -> list[Cameras]:
    return [folder.entries(log, scene.views, frame, int(scene.times_us[frame])) for frame in range(HISTORY)]


class _Writer:
    def __init__(self, root: Path, name: str) -> None:
        self.root, self._name, self._maps = root, name, MapsFolder()
        self.recorded = ImageFolder(root / "sensor_blobs" / DATA_SPLIT)
        self.rendered = ImageFolder(root / name / "sensor_blobs")
        self.groups: list[Group] = []
        self.left_out: dict[str, str] = {}
        self.unrendered: list[str] = []
        self._logs: list[str] = []

    def add_log(self, scenes: list[ExportScene]) -> None:
        log = scenes[0].log
        chosen = self._choose(log, scenes)
        if not chosen:
            return
        name = re.sub(r"[^\w.-]|^\.|\.(?=pkl)", "_", log.name, flags=re.ASCII)
        if name in self._logs:
            raise InputError(f"Two logs would be exported as {name}.")
        self._logs.append(name)
        placement = self._maps.place(log.road)
        cameras: dict[int, Cameras] = {}
        for now, scene in sorted(chosen.items()):
            for keyframe in (now - 1, now):
                cameras |= dict(enumerate(_cameras(self.recorded, name, log.scene_at(keyframe)), keyframe - NOW))
            self._add_starts(scene, name, placement)
            self.recorded.write()
            self.rendered.write()
        frames = log_frames(log, name, placement, cameras)
        write_whole(self.root / "navsim_logs" / DATA_SPLIT / f"{name}.pkl", official_pickle(frames))

    def _add_starts(self, scene: ExportScene, name: str, placement: Placement) -> None:
        log, pickler = scene.log, Pickler()
        tokens, now = log.keyframes.tokens.tolist(), log.keyframe_of[scene.token]
        pairs = [(case.scene, case.partner) for case in scene.cases() if case.partner]
        for keyframe, starts in zip((now, now - 1), zip(*pairs, strict=True), strict=True):
            real = tokens[keyframe], tokens[keyframe + HORIZON]
            for start in starts:
                record = synthetic_record(start, log, name, placement, real, _cameras(self.rendered, name, start))
                write_whole(self.root / self._name / PICKLES / f"{start.token}.pkl", pickler.dumps(record))
        self.groups.append(Group(tokens[now], tokens[now - 1], tuple((a.token, b.token) for a, b in pairs)))
        if not scene.rendered:
            self.unrendered.append(scene.token)

    def _choose(self, log: Log, scenes: list[ExportScene]) -> dict[int, ExportScene]:
        """NAVSIM scores the frame before each scene as a scene too, and a frame can be in one pair only. Scenes with
        images have the first pick."""
        chosen: dict[int, ExportScene] = {}
        for scene in sorted(scenes, key=lambda scene: (not scene.rendered, log.keyframe_of[scene.token])):
            now = log.keyframe_of[scene.token]
            if now - 1 < NOW or len(log.keyframes.routes[now - 1]) == 0:
                reason = "NAVSIM needs the frame before as a scene too, and it lacks a history or a route"
            elif now - 1 in chosen or now + 1 in chosen:
                reason = "it shares a frame with the exported scene next to it"
            else:
                chosen[now] = scene
                continue
            self.left_out[scene.token] = f"rendered, but {reason}" if scene.rendered else reason
        return chosen

    def finish(self) -> None:
        if not self.groups:
            reasons = "".join(f"\n  {token}: {reason}" for token, reason in list(self.left_out.items())[:5])
            raise InputError(f"There is no scene to export.{reasons}")
        self._maps.write(self.root / "maps", shutil.copyfile)
        mapping = [[now, previous, [list(pair) for pair in pairs]] for now, previous, pairs in self.groups]
        split = {"defaults": [{"scene_filter": self._name}], "data_split": DATA_SPLIT, "reactive_all_mapping": mapping}
        scene_filter = {
            **{"_target_": "navsim.common.dataclasses.SceneFilter", "_convert_": "all"},
            **{"num_history_frames": HISTORY, "num_future_frames": HORIZON, "frame_interval": 1, "has_route": True},
            **{"max_scenes": None, "include_synthetic_scenes": True, "log_names": self._logs},
            "tokens": [token for group in self.groups for token in group[:2]],
            "reactive_synthetic_initial_tokens": [
                token for group in self.groups for pair in group.pairs for token in pair
            ],
        }
        self._write_yaml(CONFIG / f"{self._name}.yaml", split)
        self._write_yaml(CONFIG / "scene_filter" / f"{self._name}.yaml", scene_filter)

    def _write_yaml(self, path: Path, content: dict[str, Any]) -> None:
        write_whole(self.root / path, yaml.dump(content, Dumper=_Quoting, sort_keys=False).encode())
