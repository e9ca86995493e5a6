#!/bin/sh
# Tunes saxpy at three sizes in one command, writes its dispatch table, and checks the table. Needs a GPU.
set -eu
spec=$(dirname "$0")/saxpy.yaml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

gpudyno tune "$spec" --sizes 'N=100000;N=2**22;N=2**26' --max-evals 8 --data "$work/data"
gpudyno best saxpy --spec "$spec" --format python --data "$work/data" >"$work/saxpy_tuned.py"
cd "$work"
python3 - <<'END'
import saxpy_tuned

assert [entry.size for entry in saxpy_tuned.ENTRIES] == [(100000,), (2**22,), (2**26,)]
for entry in saxpy_tuned.ENTRIES:
    per_block = entry.block[0] * entry.config["items"]
    assert (entry.grid[0] - 1) * per_block < entry.size[0] <= entry.grid[0] * per_block
    print(entry)
END
