"""How much a reconstruction spends, and what it must reach."""

from dataclasses import dataclass, replace
from typing import Literal

from pseudosim.errors import InputError

_RANGES = {
    "pixels": (2000, 9_000_000),
    "frames": (6, 1000),
    "steps": (4, 1_000_000),
    "gaussians": (5000, 20_000_000),
    "held_out_every": (2, 1000),
}


@dataclass(frozen=True)
class Settings:
    pixels: int = 130_000  # images shrink by the least whole factor that leaves no more
    frames: int = 100  # at most this many moments of the drive are used
    steps: int = 12_000  # one image each
    gaussians: int = 400_000
    held_out_every: int = 8  # every nth frame is kept from training, to measure on
    register: bool = True  # LiDAR registration
    adjust: bool = True  # bundle adjustment
    refine: bool = True  # pose refinement during training
    lpips: bool = True  # measured only where the `lpips` extra is installed

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise InputError(f"A reconstruction's {name} must be from {least:,} to {most:,}, not {value:,}.")


PRESETS = {
    "tiny": Settings(6000, 16, 320, 16_000, lpips=False),
    "quick": Settings(58_000, 48, 7000, 200_000, lpips=False),
    "standard": Settings(),
    "full": Settings(530_000, 160, 16_000, 1_200_000),
}


@dataclass(frozen=True)
class Recipe:
    """Settings as a user chooses them: a preset, and what differs from it. 0 takes the preset's number."""

    preset: Literal["tiny", "quick", "standard", "full"] = "standard"
    pixels: int = 0
    frames: int = 0
    steps: int = 0
    gaussians: int = 0
    held_out_every: int = 0
    register: bool = True
    adjust: bool = True
    refine: bool = True

    def __post_init__(self) -> None:
        self.settings()

    def settings(self) -> Settings:
        changes = {name: value for name, value in vars(self).items() if name != "preset" and (value or value is False)}
        return replace(PRESETS[self.preset], **changes)


@dataclass(frozen=True)
class Gate:
    """The first three apply to a reconstruction's held-out views, the last to each camera at each start."""

    min_psnr: float = 19.0
    min_ssim: float = 0.55
    max_lpips: float = 0.55
    min_seen: float = 0.8
