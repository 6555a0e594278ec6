"""Time the report on 100,000 samples, made by repeating the rows of a built corpus named `c`.

python benchmarks/large_report.py WORKSPACE
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measuring import measure

SAMPLES = 100_000


def main():
    with tempfile.TemporaryDirectory() as name:
        copy = shutil.copytree(
            sys.argv[1],
            Path(name, "w"),
            symlinks=True,
            ignore=shutil.ignore_patterns("store", ".dvc"),
        )
        table = copy / "data/c/shards/samples.parquet"
        rows = pq.read_table(table).to_pylist()
        # Keys stay, so that the gallery finds its samples in the tars.
        many = [
            rows[n % len(rows)]
            | {"speaker": f"s{n // 20}", "audio_digest": str(n // 2), "video_digest": str(n)}
            for n in range(SAMPLES)
        ]
        table.unlink()
        pq.write_table(pa.Table.from_pylist(many), table)
        print(measure("emoshard stage report c", copy))
        print(f"{(copy / 'reports/c/index.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
