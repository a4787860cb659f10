"""Agents and planners from their Hydra configuration."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pseudosim.errors import InputError


def instantiate_yaml(path: Path, overrides: Mapping[str, Any]) -> Any:
    try:
        import hydra
        from omegaconf import OmegaConf
    except ImportError:
        raise InputError(
            f"{path} is a Hydra configuration, and Hydra is not installed here. Install NAVSIM or nuplan-devkit beside "
            "pseudosim, or run the agent in its own environment and score its submission."
        ) from None
    config = OmegaConf.load(path)
    if "defaults" in config:
        with hydra.initialize_config_dir(str(path.parent.resolve()), version_base=None):
            config = hydra.compose(path.stem)
    if "_target_" not in config and len(config) == 1:  # nuPlan's files put the planner under its name
        (config,) = config.values()
    if not OmegaConf.is_dict(config) or "_target_" not in config:
        raise InputError(f"{path} names no class: an agent's configuration has the key _target_.")
    agent = OmegaConf.create({"agent": OmegaConf.to_container(config)}).agent  # so that ${agent.lr} resolves
    agent.pop("thread_safe", None)
    for key, value in overrides.items():
        OmegaConf.update(agent, key.replace("__", "."), value)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return hydra.utils.instantiate(agent)
