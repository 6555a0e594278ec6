"""Time and memory of `catalog` and `folds` on a synthetic manifest of a million rows.

python benchmarks/million.py [--rows 1000000] [--files 10000]
"""

import argparse
import tempfile
from pathlib import Path

from measuring import make_workspace, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--files", type=int, default=10_000, help="of which the rows are spans")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in range(options.files):
            (folder / f"talk {file}.mp4").write_text(f"not decoded {file}")
        with (folder / "manifest.csv").open("w") as manifest:
            print("path,speaker,label,start,end,sex", file=manifest)
            for row in range(options.rows):
                span, file = divmod(row, options.files)
                cells = [f"talk {file}.mp4", f"s{file % 5000}", f"class {row % 7}", span, span + 1]
                print(*cells, ["female", "male"][file % 2], sep=",", file=manifest)
        workspace = make_workspace(folder / ".workspace", folder / "manifest.csv")
        for stage in ("fingerprint", "catalog c", "folds c"):
            print(f"{stage}: {measure(f'emoshard stage {stage}', workspace)}", flush=True)


if __name__ == "__main__":
    main()
