"""Scores as a training signal."""

from pseudosim.training.batch import score_scenes
from pseudosim.training.cache import SceneCache

__all__ = ["SceneCache", "score_scenes"]
