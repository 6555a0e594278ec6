"""Time the everyday commands in a workspace that `dvc repro` has finished with.

python benchmarks/commands.py WORKSPACE [--predict FILE]
"""

import argparse
import contextlib
import io
import time
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from measuring import measure
from PIL import Image

from emoshard.model.loader import ShardLoader
from emoshard.schemas.layout import Layout
from emoshard.schemas.params import load_params
from emoshard.schemas.sample import FACES, LOGMEL
from emoshard.schemas.shards import Shards


def seconds(action):
    start_s = time.perf_counter()
    action()
    return time.perf_counter() - start_s


def compare_loader(folder):
    """Against decoding the same JPEGs from memory, and doing nothing with them."""
    shards = Shards(folder)
    if not {FACES, LOGMEL} <= set(shards.index.members):
        return
    jpegs = [shards.read(row, [FACES])[FACES] for row in shards.rows(0, "train")]
    loader = ShardLoader(folder, 0, "train", members=[FACES, LOGMEL])
    # The loader goes first: its large batches leave the allocator in the same state for all.
    ways = {
        "the loader": lambda: all(loader),
        "simplejpeg": lambda: all(simplejpeg.decode_jpeg(j).size for j in jpegs),
        "OpenCV": lambda: all(cv2.imdecode(np.frombuffer(j, np.uint8), 1).size for j in jpegs),
        "Pillow": lambda: all(np.asarray(Image.open(io.BytesIO(j))).size for j in jpegs),
    }
    best_s = np.min([list(map(seconds, ways.values())) for _ in range(5)], axis=0)
    times = (f"{name} {s / len(jpegs) * 1e3:.2f}" for name, s in zip(ways, best_s, strict=True))
    print(f"  ms a sample: {', '.join(times)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--predict", type=Path, help="a recording for each trained model")
    options = parser.parse_args()
    recording = options.predict and options.predict.resolve()
    with contextlib.chdir(options.workspace):
        print(f"emoshard --help: {measure('emoshard --help').wall_s:.2f} s")
        for corpus in load_params():
            layout = Layout(corpus)
            print(f"{corpus}, {len(Shards(layout.shards).all_rows):,} samples")
            commands = [
                f"stage catalog {corpus}",
                f"verify {layout.shards}",
                f"stage report {corpus}",
            ]
            for command in commands:
                print(f"  {command}: {measure(f'emoshard {command}').wall_s:.1f} s")
            compare_loader(layout.shards)
            for weights in layout.data.glob("models/*/fold_0.safetensors") if recording else ():
                one, many = (
                    measure(["emoshard", "predict", weights.parent, *[recording] * n])
                    for n in (1, 21)
                )
                further_ms = (many.wall_s - one.wall_s) / 20 * 1e3
                name = weights.parent.name
                print(f"  predict, {name}: {one.wall_s:.1f} s; {further_ms:.0f} ms a further file")


if __name__ == "__main__":
    main()
