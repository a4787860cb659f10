# Makes what the manual takes a reader to have, in the current folder. Arguments: the small demo's home, the checkout.
set -euo pipefail
town=$1/logs/small-town

# Each page starts in a copy of start/: `logs` without sensors, `LOGS` with them, and settings that make runs short.
mkdir -p start/logs start/LOGS start/data
cp -r "$town"/town-0-0000 start/logs
cp -r "$town"/town-1-0000 start/LOGS
cp -r "$2/examples" start
printf '[scenes]\nevery = 5\n[reconstruction]\npreset = "tiny"\n' >start/data/pseudosim.toml
python -c "import numpy as np; np.save('start/vocabulary.npy', np.multiply.outer(np.outer(range(16), range(1, 9)), [0.5, 0, 0]))"

# An exported bank stands in for NAVSIM's data and split files.
cp -r start/data .
pseudosim add start/logs
pseudosim run
pseudosim export "$OPENSCENE_DATA_ROOT" --name navhard_two_stage
common=$NAVSIM_DEVKIT_ROOT/navsim/planning/script/config/common
mkdir -p "$common"
cp -r "$OPENSCENE_DATA_ROOT/config/train_test_split" "$common"
cp "$common"/train_test_split/{navhard_two_stage,navtrain}.yaml
pseudosim score constant-velocity --split navhard_two_stage --out scores.csv --write-submission start/submission.pkl
