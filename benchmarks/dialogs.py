"""Time a cold `dvc repro shards` on two made-up dialogs in IEMOCAP's layout and picture format.

    python benchmarks/dialogs.py LEFT RIGHT [--minutes 5 50]

Two short videos of a face are looped side by side. Turns last 2 to 10 s. Needs the ffmpeg program.
"""

import argparse
import random
import tempfile
from itertools import count
from pathlib import Path

from measuring import make_workspace, measure

SIDE_BY_SIDE = "[0]scale=360:288[a];[1]scale=360:288[b];[a][b]hstack,pad=720:480:0:96,setsar=1"


def write_dialog(root, session, pair, length_s):
    name, folder = f"Ses0{session}F_impro01", root / f"Session{session}/dialog"
    for part in ("avi/DivX", "wav", "EmoEvaluation"):
        (folder / part).mkdir(parents=True)
    video = folder / f"avi/DivX/{name}.avi"
    measure(["ffmpeg", "-stream_loop", -1, "-i", pair, "-t", length_s, "-c", "copy", video])
    measure(["ffmpeg", "-i", video, "-ar", 16_000, folder / f"wav/{name}.wav"])
    lengths, lines, start_s = random.Random(session), [], 0
    for turn in count():
        if (end_s := start_s + lengths.uniform(2, 10)) > length_s:
            break
        utterance = f"{name}_{'FM'[turn % 2]}{turn // 2:03}"
        lines.append(f"[{start_s:.4f} - {end_s:.4f}]\t{utterance}\tneu\t[2.5, 3.0, 3.5]\n")
        start_s = end_s
    (folder / f"EmoEvaluation/{name}.txt").write_text("".join(lines))
    return len(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("faces", type=Path, nargs=2)
    parser.add_argument("--minutes", type=int, nargs="+", default=[5, 50])
    options = parser.parse_args()
    for minutes in options.minutes:
        with tempfile.TemporaryDirectory() as name:
            root, pair = Path(name, "iemocap"), Path(name, "pair.avi")
            inputs = [word for path in options.faces for word in ("-i", path)]
            codecs = ["-r", "30000/1001", "-c:v", "mpeg4", "-q:v", 4, "-c:a", "pcm_s16le"]
            measure(["ffmpeg", "-nostdin", *inputs, "-filter_complex", SIDE_BY_SIDE, *codecs, pair])
            turns = sum(write_dialog(root, session, pair, 60 * minutes) for session in (1, 2))
            workspace = make_workspace(Path(name, "w"), root, folds={"by": "session", "count": 2})
            cold = measure("dvc repro shards", workspace)
            print(f"2 x {minutes} minutes, {turns:,} turns: {cold}\n  {cold.by_stage()}")
            print(" ", next(line for _, line in cold.lines if "samples in" in line), flush=True)


if __name__ == "__main__":
    main()
