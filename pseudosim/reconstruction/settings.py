"""How much a reconstruction spends, and what it must reach."""

from dataclasses import dataclass

from pseudosim.errors import InputError


@dataclass(frozen=True)
class Settings:
    pixels: int = 130_000  # images shrink by the least whole factor that leaves no more
    frames: int = 100  # at most this many moments of the drive are used
    steps: int = 8000  # one image each
    gaussians: int = 300_000
    held_out_every: int = 8  # every n-th frame is kept from training, to measure on
    register: bool = True  # LiDAR registration
    adjust: bool = True  # bundle adjustment
    refine: bool = True  # pose refinement during training
    lpips: bool = True  # measured only where the `lpips` extra is installed
    min_psnr: float = 20.0
    min_ssim: float = 0.6
    max_lpips: float = 0.55
    min_seen: float = 0.7  # share of each camera's view from a start that the drive must have seen

    def __post_init__(self) -> None:
        least = {"pixels": 1000, "frames": 6, "steps": 0, "gaussians": 2000, "held_out_every": 2}
        for name, value in least.items():
            if getattr(self, name) < value:
                raise InputError(f"A reconstruction's {name} must be at least {value}, not {getattr(self, name)}.")


PRESETS = {
    "tiny": Settings(6000, 16, 120, 12_000, lpips=False, min_psnr=14.0, min_ssim=0.3, min_seen=0.4),
    "quick": Settings(33_000, 40, 2400, 100_000, lpips=False),
    "standard": Settings(),
    "full": Settings(530_000, 160, 20_000, 1_500_000),
}
