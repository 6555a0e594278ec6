"""Compare our audio descriptors with openSMILE's eGeMAPSv01b, in value and in CPU time.

openSMILE is not a dependency, and its licence forbids commercial use. Install it apart:

    pip install --target build/opensmile --constraint requirements.lock opensmile
    PYTHONPATH=build/opensmile python benchmarks/opensmile_agreement.py CORPUS
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from threadpoolctl import threadpool_limits

from emoshard.pipelines.descriptors import HOP_S, NAMES, describe
from emoshard.schemas.sample import RATE_HZ, Array

THEIR_NAMES = {
    "loudness": "Loudness_sma3",
    "alpha_ratio_db": "alphaRatio_sma3",
    "hammarberg_db": "hammarbergIndex_sma3",
    "slope_0_500_db_per_khz": "slope0-500_sma3",
    "slope_500_1500_db_per_khz": "slope500-1500_sma3",
    "spectral_flux": "spectralFlux_sma3",
    "mfcc_1": "mfcc1_sma3",
    "mfcc_2": "mfcc2_sma3",
    "mfcc_3": "mfcc3_sma3",
    "mfcc_4": "mfcc4_sma3",
    "f0_semitones": "F0semitoneFrom27.5Hz_sma3nz",
    "jitter": "jitterLocal_sma3nz",
    "shimmer_db": "shimmerLocaldB_sma3nz",
    "hnr_db": "HNRdBACF_sma3nz",
    "h1_h2_db": "logRelF0-H1-H2_sma3nz",
    "h1_a3_db": "logRelF0-H1-A3_sma3nz",
    "f1_hz": "F1frequency_sma3nz",
    "f1_bandwidth_hz": "F1bandwidth_sma3nz",
    "f1_level_db": "F1amplitudeLogRelF0_sma3nz",
    "f2_hz": "F2frequency_sma3nz",
    "f2_level_db": "F2amplitudeLogRelF0_sma3nz",
    "f3_hz": "F3frequency_sma3nz",
    "f3_level_db": "F3amplitudeLogRelF0_sma3nz",
}
F0 = NAMES.index("f0_semitones")
# openSMILE's row i is the window that starts at i * HOP_S, where ours is the one centred there.
WINDOWS_S = [0.06 if F0 <= column < NAMES.index("f1_hz") else 0.02 for column in range(len(NAMES))]

Extractor = Callable[[Array], Array]


def load_opensmile() -> Extractor:
    try:
        import opensmile
    except ImportError as error:
        raise SystemExit(f"{error}\n\n{__doc__}") from None
    with warnings.catch_warnings(action="ignore"):  # that a later feature set exists
        smile = opensmile.Smile("eGeMAPSv01b", opensmile.FeatureLevel.LowLevelDescriptors)
    columns = [smile.feature_names.index(THEIR_NAMES[name]) for name in NAMES]
    return lambda wave: smile(wave, RATE_HZ)[0, columns].T


def read_wave(path: Path) -> Array:
    sound, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    wave: Array = soxr.resample(sound.mean(axis=1), rate_hz, RATE_HZ)
    return wave


def timed(extract: Extractor, wave: Array) -> tuple[Array, float]:
    start_s = time.process_time()
    return extract(wave), time.process_time() - start_s


def align(ours: Array, theirs: Array) -> Array:
    """Ours and theirs (2 x frames x descriptors), each row about the same instant."""
    shifts = [round(window_s / 2 / HOP_S) for window_s in WINDOWS_S]
    rows = np.arange(max(shifts), len(theirs))
    shifted = [theirs[rows - shift, column] for column, shift in enumerate(shifts)]
    return np.stack([ours[rows], np.column_stack(shifted)])


def print_agreement(ours: Array, theirs: Array) -> None:
    we_voice, they_voice = ours[:, F0] > 0, theirs[:, F0] > 0
    voiced = we_voice & they_voice
    print("| Descriptor | Voiced frames | All frames |\n|---|---|---|")
    for column, name in enumerate(NAMES):
        pair = np.stack([ours[:, column], theirs[:, column]])
        overall = f"{np.corrcoef(pair)[0, 1]:.2f}" if column < F0 else ""
        print(f"| `{name}` | {np.corrcoef(pair[:, voiced])[0, 1]:.2f} | {overall} |")
    print(
        f"\n{len(ours):,} frames. Voiced: ours {we_voice.mean():.1%}, openSMILE's "
        f"{they_voice.mean():.1%}, both {voiced.mean():.1%}. Where both are, F0 is within a "
        f"semitone in {(np.abs(ours - theirs)[voiced, F0] < 1).mean():.1%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, help="a folder of WAV or FLAC speech")
    parser.add_argument("--clips", type=int, help="use a seeded sample of this many (default: all)")
    args = parser.parse_args()
    paths = sorted(p for p in args.corpus.rglob("*") if p.suffix.lower() in (".wav", ".flac"))
    paths = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[: args.clips]]
    if not paths:
        parser.error(f"no WAV or FLAC clips to compare in {args.corpus}")

    extractors = describe, load_opensmile()
    pairs, times_s = [], []
    with threadpool_limits(1):
        for wave in map(read_wave, paths):
            (ours, our_s), (theirs, their_s) = (timed(extract, wave) for extract in extractors)
            pairs.append(align(ours, theirs))
            times_s.append((our_s, their_s))
    print_agreement(*np.concatenate(pairs, axis=1))
    our_ms, their_ms = 1000 * np.mean(times_s, axis=0)
    print(
        f"CPU time a clip, over {len(paths):,} clips on one core: ours {our_ms:.1f} ms, "
        f"openSMILE {their_ms:.1f} ms, {their_ms / our_ms:.1f} times as long."
    )


if __name__ == "__main__":
    main()
