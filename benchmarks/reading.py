"""The CPU time of `read_table` on clean numeric tables, against `pandas.read_csv` in the same run."""

import time
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pdl_core import read_table

SHAPES = [(760, 102), (24, 1_729), (100_000, 10), (300, 10)]
REPEATS = 15


def main() -> None:
    random = np.random.default_rng(0)
    print("rows x columns  read_table  read_csv  ratio")
    with TemporaryDirectory() as folder:
        for rows, columns in SHAPES:
            table = pd.DataFrame(random.normal(50, 9, (rows, columns)).round(4)).add_prefix("x")
            table["x0"] = random.integers(0, 9, rows)
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)
            ours, theirs = (
                min(timeit.repeat(partial(read, path), timer=time.process_time, number=1, repeat=REPEATS))
                for read in (read_table, pd.read_csv)
            )
            print(
                f"{rows:>7,} x {columns:<5,} {1e3 * ours:7.1f} ms {1e3 * theirs:6.1f} ms {ours / theirs:6.1f}"
            )


if __name__ == "__main__":
    main()
