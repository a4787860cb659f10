#!/bin/sh
# The GPU tests and benchmark, gsplat's build included. Needs the `gpu` extra and pytest.
# sh benchmarks/gpu.sh LOG
set -e
export PYTHONPATH=. MAX_JOBS="$(nproc)"
python -c "
from pseudosim.reconstruction.rasterisers.choice import best_rasteriser
assert best_rasteriser().device == 'cuda', 'gsplat does not run here'"
python -m pytest -q tests/reconstruction/test_rasterisers.py tests/reconstruction/test_losses.py
python benchmarks/reconstruction.py "$1" --preset full --pictures "${OUT:-build}"
