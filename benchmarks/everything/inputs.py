"""The two sizes of input. They are made once in a folder, from a seed."""

import shutil
from dataclasses import dataclass
from pathlib import Path

PLANNERS = ("constant-velocity", "stand-still", "human", "constant-kinematics", "idm", "pdm-closed")
LEARNED = ("ego-mlp", "plan-cnn", "urban-driver", "latent-transfuser")
DRIVE_S, SIDE = 600, 22


@dataclass(frozen=True)
class Inputs:
    folder: Path
    size: str  # small or large

    def __truediv__(self, name: str) -> Path:
        return self.folder / self.size / name

    @property
    def is_large(self) -> bool:
        return self.size == "large"

    @property
    def every(self) -> int:
        """The setting `scenes.every`."""
        return 60 if self.is_large else 1

    @property
    def reconstruction(self) -> dict[str, object]:
        """Settings. Ten times the pixels and Gaussians, but too few steps for a good picture."""
        large = {"pixels": 60_000, "frames": 32, "steps": 640, "gaussians": 160_000}
        return {"preset": "tiny", **(large if self.is_large else {})}

    def learned(self, family: str) -> str:
        """Barely trained, which changes nothing in the time of a plan."""
        return f"{family}(effort=0.01, folder={str(self.folder / 'models')!r})"

    def make(self, seed: int) -> None:
        if (self / "done").exists():
            return
        import numpy as np

        from benchmarks.everything import formats
        from benchmarks.everything.city import write_city
        from pseudosim import open_dataset
        from pseudosim.datasets.town.generate import write_town
        from pseudosim.datasets.town.settings import SensorSettings

        shutil.rmtree(self / "", ignore_errors=True)
        if self.is_large:
            write_city(self / "logs", seed, DRIVE_S, SIDE)
        else:
            write_town(self / "logs", 2, seed, seconds=15)
        write_town(self / "filmed", 1, seed + 1, seconds=12, sensors=SensorSettings(320 if self.is_large else 96, 2, 2))
        dataset = open_dataset(self / "logs")
        logs = [dataset.log(name) for name in dataset.handles]
        source = dataset.handles[logs[0].name].path
        formats.write_csv(source, self / "csv")
        formats.write_argoverse(source, logs[0], self / "argoverse")
        formats.write_forecasting(source, logs[0], self / "forecasting")
        formats.write_nuplan(logs, self / "nuplan")

        speed, change, curvature = np.random.default_rng(seed).uniform((0, -2, -1), (13, 2, 1), (8192, 3)).T[..., None]
        steps = np.maximum(speed + change * np.arange(40) / 10, 0) / 10
        heading = 0.05 * curvature**3 * steps.cumsum(axis=1)
        poses = [(steps * np.cos(heading)).cumsum(axis=1), (steps * np.sin(heading)).cumsum(axis=1), heading]
        np.save(self / "plans.npy", np.stack(poses, axis=-1)[:, 4::5].astype(np.float32))
        (self / "done").touch()
