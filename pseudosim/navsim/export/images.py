"""An export's sensor folder: images at NAVSIM's size, under its camera names."""

import shutil
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image

from pseudosim.datasets.nuplan.blobs import CAMERAS, IMAGE_SIZE
from pseudosim.navsim.sensors import full_size_camera, full_size_image, navsim_rig
from pseudosim.scene.images import jpeg, read_image
from pseudosim.scene.sensors import Camera, Views
from pseudosim.threads import spread

JPEG_QUALITY = 95


class ImageFolder:
    """Images are named by their content, so one that several cameras or scenes show is converted once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[tuple[str, Path], str] = {}  # by log too: readers look for a folder of each log
        self._sources: dict[str, tuple[Path, Camera]] = {}
        self._written = 0
        self.missing: set[tuple[str, str, int]] = set()  # log, camera and time

    def __len__(self) -> int:
        return len(self._sources)

    def entries(self, log: str, views: Views | None, frame: int, time_us: int) -> dict[str, dict[str, Any]]:
        """Notes a history frame's images, and describes all eight cameras as NAVSIM does."""
        entries: dict[str, dict[str, Any]] = {name: {} for name in CAMERAS}
        if views is None:
            return entries
        for name, camera in navsim_rig(views.rig).items():
            source = views.images[camera.name][frame] if camera.name in views.images else None
            if source is None or not source.is_file():
                self.missing.add((log, camera.name, time_us))
                continue
            if (log, source) not in self._names:
                digest = blake2b(source.read_bytes(), digest_size=8).hexdigest()
                self._names[log, source] = f"{log}/{name.upper()}/{digest}.jpg"
                self._sources[self._names[log, source]] = source, camera
            full = full_size_camera(camera)
            entries[name] = {
                "data_path": self._names[log, source],
                "sensor2lidar_rotation": full.to_ego[:3, :3],
                "sensor2lidar_translation": full.to_ego[:3, 3],
                "cam_intrinsic": full.intrinsics,
                "distortion": full.distortion,
            }
        return entries

    def write(self) -> None:
        """Those noted since the last call."""
        jobs = [(self._folder / name, *source) for name, source in islice(self._sources.items(), self._written, None)]
        self._written = len(self._sources)

        def convert(first: int, stop: int) -> None:
            for job in jobs[first:stop]:
                _convert(*job)

        spread(convert, len(jobs), 8)


def _convert(target: Path, source: Path, camera: Camera) -> None:
    picture = read_image(source, camera)
    target.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(source) as stored:
        if (stored.format, stored.mode, stored.size) == ("JPEG", "RGB", IMAGE_SIZE):
            shutil.copyfile(source, target)
        else:
            target.write_bytes(jpeg(full_size_image(picture), JPEG_QUALITY))
