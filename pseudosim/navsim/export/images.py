"""An export's sensor folder: images at NAVSIM's size, under its camera names."""

from hashlib import blake2b
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pseudosim.datasets.nuplan.blobs import CAMERAS, IMAGE_SIZE
from pseudosim.errors import InputError
from pseudosim.navsim.sensors import full_size_camera, full_size_image, navsim_rig
from pseudosim.scene.sensors import Views

JPEG_QUALITY = 95


class ImageFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stored: dict[tuple[Path, str], str] = {}

    def __len__(self) -> int:
        return len(self._stored)

    def entries(self, log: str, views: Views | None, frame: int) -> dict[str, dict[str, Any]]:
        """Stores a history frame's images, and describes all eight cameras as NAVSIM does."""
        entries: dict[str, dict[str, Any]] = {name: {} for name in CAMERAS}
        if views is None:
            return entries
        for name, camera in navsim_rig(views.rig).items():
            source = views.images[camera.name][frame] if camera.name in views.images else None
            if source is not None and source.is_file():
                full = full_size_camera(camera)
                entries[name] = {
                    "data_path": self._store(source, f"{log}/{name.upper()}"),
                    "sensor2lidar_rotation": full.to_ego[:3, :3],
                    "sensor2lidar_translation": full.to_ego[:3, 3],
                    "cam_intrinsic": full.intrinsics,
                    "distortion": full.distortion,
                }
        return entries

    def _store(self, source: Path, folder: str) -> str:
        if (source, folder) not in self._stored:
            content = source.read_bytes()
            self._stored[source, folder] = f"{folder}/{blake2b(content, digest_size=8).hexdigest()}.jpg"
            target = self._folder / self._stored[source, folder]
            target.parent.mkdir(parents=True, exist_ok=True)
            image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) if content else None
            if image is None:
                raise InputError(f"The image {source} is damaged.")
            if image.shape[1::-1] != IMAGE_SIZE or source.suffix != ".jpg":
                options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
                content = cv2.imencode(".jpg", full_size_image(np.asarray(image, np.uint8)), options)[1].tobytes()
            target.write_bytes(content)
        return self._stored[source, folder]
