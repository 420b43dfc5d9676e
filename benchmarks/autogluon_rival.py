"""Default AutoGluon, bagged five times, on tables with the columns ``split`` and ``target``.

    PYTHON benchmarks/autogluon_rival.py OUT.json TABLE.csv...

AutoGluon pins other versions than pdlab does, so PYTHON is an environment of its own, with
``autogluon.tabular[lightgbm,catboost,xgboost,fastai]``. Tables that OUT.json holds are not fitted again.
"""

import json
import sys
import tempfile
from pathlib import Path
from time import process_time

import pandas as pd
from autogluon.tabular import TabularPredictor


def measure(path: Path) -> dict[str, float]:
    table = pd.read_csv(path)
    is_test = table.pop("split") == "test"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("target", "regression", "mean_absolute_error", folder, verbosity=0)
        start = process_time()
        in_turn = {"fold_fitting_strategy": "sequential_local"}
        predictor.fit(table[~is_test], num_bag_folds=5, num_cpus=1, ag_args_ensemble=in_turn)
        seconds = process_time() - start
        errors = predictor.predict(table[is_test]) - table["target"][is_test]
        return {
            "mae": float(errors.abs().mean()),
            "fit_seconds": seconds,
            "models": len(predictor.model_names()),
        }


def main() -> None:
    out, *tables = map(Path, sys.argv[1:])
    scores = json.loads(out.read_text()) if out.exists() else {}
    for path in tables:
        if path.stem not in scores:
            scores[path.stem] = measure(path)
            out.write_text(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
