"""Where a log's sensor files lie, and digests that tell when files have changed."""

import json
from hashlib import file_digest
from pathlib import Path

import xxhash

from pseudosim.scene.sensors import Recording


def files_of(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def content_of(path: Path) -> str:
    """A digest of a file, or of a folder's files and their names."""
    if path.is_dir():
        named = [(file.relative_to(path).as_posix(), content_of(file)) for file in files_of(path)]
        return xxhash.xxh3_64_hexdigest(json.dumps([named]).encode())
    with path.open("rb") as file:
        return file_digest(file, xxhash.xxh3_64).hexdigest()


def image_folders(recording: Recording | None) -> set[Path]:
    return {path.parent for files in recording.images.values() for path in files.paths} if recording else set()


def sensor_folders(recording: Recording | None) -> set[Path]:
    """Of images, sweeps and ego masks. Some may not exist."""
    if recording is None or not recording.images:
        return set()
    masks = {camera.ego_mask.parent for camera in recording.rig.cameras if camera.ego_mask}
    folders = image_folders(recording) | {path.parent for path in recording.sweeps.paths}
    return masks | folders | {folder.parent.parent / "ego_masks" for folder in folders}  # nuPlan's may be drawn later
