"""Kill `dvc repro shards` at seeded random moments, rerun it, and compare with a clean build.

python benchmarks/kills.py CORPUS [--kills 20]
"""

import argparse
import hashlib
import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import make_workspace, measure


def outputs(workspace):
    files = [*workspace.glob("data/c/shards/**/*.*"), workspace / "folds/c.csv"]
    return {f.relative_to(workspace): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        clean = measure("dvc repro shards", make_workspace(folder, options.corpus))
        expected = outputs(Path(folder))
    same = 0
    for seed in range(options.kills):
        with tempfile.TemporaryDirectory() as folder:
            workspace = make_workspace(folder, options.corpus)
            with (workspace / "log").open("w") as log:
                command = ["dvc", "repro", "shards"]
                run = subprocess.Popen(
                    command, cwd=folder, stdout=log, stderr=log, start_new_session=True
                )
            time.sleep(moment_s := random.Random(seed).uniform(0, 0.9 * clean.wall_s))
            os.killpg(run.pid, signal.SIGKILL)
            killed = run.wait() == -signal.SIGKILL
            stage = (
                (workspace / "log")
                .read_text()
                .rpartition("> emoshard stage ")[2]
                .partition("\n")[0]
            )
            measure("dvc repro shards", folder)
            same += (identical := outputs(workspace) == expected)
            fate = f"killed at {moment_s:.1f} s in {stage or 'DVC'}" if killed else "had finished"
            print(f"{seed}: {fate}; {'identical' if identical else 'DIFFERENT'}", flush=True)
    print(f"{same} of {options.kills} reruns gave the clean build's bytes")
    raise SystemExit(same != options.kills)


if __name__ == "__main__":
    main()
