"""Times the whole `ppca fit` process against pandas and scikit-learn.

The peers' time is the quickest reader plus the quickest solver for the shape,
inside one process, so Python's start and imports are not counted. Each time is
the best of several runs on a file in the page cache.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.decomposition import PCA

K = 10


class Case(NamedTuple):
    file: str
    rows: int = 200_000
    features: int = 100
    decimals: int | None = None
    quoted: bool = False
    codec: str = "snappy"
    dtype: str = "float64"


CASES = {
    "tall": Case("tall.csv", decimals=5),
    "tall-17-digits": Case("digits.csv"),
    "tall-quoted": Case("quoted.csv", decimals=5, quoted=True),
    "wide": Case("wide.csv", 500, 50_000, decimals=5),
    "tall-npy": Case("tall.npy"),
    "tall-parquet": Case("tall.parquet"),
    "tall-parquet-zstd": Case("zstd.parquet", codec="zstd"),
    "tall-parquet-float32": Case("float32.parquet", dtype="float32"),
    "wide-parquet": Case("wide.parquet", 1_000, 10_000),
}


def write(case: Case, path: Path) -> None:
    """Writes rows with 5k directions of falling variance, and unit noise."""
    rng, d = np.random.default_rng(1), case.features
    rank = min(5 * K, d // 2)
    axes = np.linalg.qr(rng.normal(size=(d, rank)))[0]
    signal = rng.normal(size=(case.rows, rank)) * np.sqrt(d / np.arange(1, rank + 1))
    x = 5 * rng.normal(size=d) + signal @ axes.T + rng.normal(size=(case.rows, d))
    if path.suffix == ".npy":
        np.save(path, x)
        return
    if case.decimals is not None:
        x = x.round(case.decimals)
    table = pa.table({f"x{j + 1}": x[:, j].astype(case.dtype) for j in range(d)})
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path, compression=case.codec)
        return
    style = "all_valid" if case.quoted else "needed"
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=style))


def best(job: Callable[[], Any], runs: int) -> tuple[float, Any]:
    """Returns the least time of the runs, and the last result."""
    times, result = [], None
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def readers(path: Path) -> dict[str, Callable[[], Any]]:
    if path.suffix == ".npy":
        return {"np.load": partial(np.load, path)}
    if path.suffix == ".parquet":
        return {"pyarrow": partial(pd.read_parquet, path)}
    return {e: partial(pd.read_csv, path, engine=e) for e in ("c", "pyarrow")}


def compare(ppca: str, name: str, path: Path, runs: int) -> str:
    command = [ppca, "fit", str(path), "-k", str(K), "--json", "--quiet"]
    ours, output = best(partial(subprocess.check_output, command), runs)
    reads = {engine: best(read, runs) for engine, read in readers(path).items()}
    read, x = min(reads.values(), key=lambda pair: pair[0])
    n, d = x.shape
    solver = "covariance_eigh" if n > d else "randomized"
    fit, model = best(partial(PCA(K, svd_solver=solver).fit, x), runs)
    leading = json.loads(output)["eigenvalues"][0] * n / (n - 1)
    # The peer sums in the file's own type.
    rtol = 1e-6 if CASES[name].dtype == "float64" else 1e-3
    np.testing.assert_allclose(leading, model.explained_variance_[0], rtol=rtol)
    engines = ", ".join(f"{t:.3f} {engine}" for engine, (t, _) in reads.items())
    return (
        f"| {name} | {path.stat().st_size / 1e6:.0f} | {ours:.3f} | {engines} "
        f"| {fit:.3f} | {(read + fit) / ours:.1f}× |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ppca", help="the command to time")
    parser.add_argument("folder", type=Path, help="where the tables are kept")
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(CASES)}")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print("| Table | MB | `ppca fit`, s | Peers' read, s | Peers' fit, s | Ratio |")
    print("|---|---|---|---|---|---|")
    for name in args.tables or CASES:
        path = args.folder / CASES[name].file
        if not path.exists():
            write(CASES[name], path)
        print(compare(args.ppca, name, path, args.runs), flush=True)


if __name__ == "__main__":
    main()
