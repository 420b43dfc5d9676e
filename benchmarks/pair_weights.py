"""The time to learn all ten weightings at 224 anchors x 96 validation rows, beside pdll's.

Both sides are handed the same per-anchor predictions, so only the weightings are timed.
"""

from time import perf_counter

import numpy as np
import pandas as pd
import pdll
from common import parser
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from threadpoolctl import threadpool_limits

from pdl_core.data import TableEncoder
from pdl_core.pairwise import WEIGHTINGS, learn_weights, predict_once


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--anchors", type=int, default=224)
    command.add_argument("--no-pdll", action="store_true")
    args = command.parse_args()
    k, m = args.anchors, round(args.anchors * 3 / 7)
    table = pd.read_csv(args.data / "pmlb/503_wind/503_wind.tsv.gz", sep="\t").sample(k + m, random_state=0)
    X, y = TableEncoder().fit_transform(table.drop(columns="target")), table["target"].to_numpy()
    per_anchor = predict_once(
        ExtraTreesRegressor(20), X[:k], y[:k], X[k:], max_pairs=100_000, random_state=0
    ).per_anchor

    class Precomputed(pdll.PairwiseDifferenceRegressor):
        def _predict_samples(self, X: object, force_symmetry: bool = True) -> tuple:
            return per_anchor, None

    peer = Precomputed(DummyRegressor(), max_anchors=None).fit(X[:k], y[:k])
    seconds = pd.DataFrame(np.nan, index=list(WEIGHTINGS), columns=["pdlab", "pdll"])
    for name in WEIGHTINGS:
        repeats = []
        for _ in range(3):  # The first also loads the compiled code.
            start = perf_counter()
            learn_weights(name, per_anchor, y[k:], X[:k], random_state=0)
            repeats.append(perf_counter() - start)
        seconds.loc[name, "pdlab"] = np.median(repeats)
        if not args.no_pdll:
            start = perf_counter()
            peer.learn_anchor_weights(X[k:], y[k:], method=name, enable_warnings=False)
            seconds.loc[name, "pdll"] = perf_counter() - start
    seconds.loc["all ten"] = seconds.sum(min_count=1)
    print(f"Milliseconds at {k} anchors x {m} validation rows")
    print((1000 * seconds).assign(ratio=seconds["pdll"] / seconds["pdlab"]).round(1).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
