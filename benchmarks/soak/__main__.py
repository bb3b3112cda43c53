"""python -m benchmarks.soak [--faults N] [--seed N]"""

from __future__ import annotations

import argparse

from benchmarks.soak import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=run.soak.__doc__)
parser.add_argument("--faults", type=int, default=run.FAULTS)
parser.add_argument("--seed", type=int, default=run.SEED)
given = parser.parse_args()
for line in run.soak(given.faults, given.seed):
    print(line, flush=True)
