import pandas as pd

from pdl_core.data.schema import Column, Schema
from pdl_core.decisions.constraints import as_cells, read_allowed, split_ranges

SCHEMA = Schema(
    (
        Column("ratio", "nominal", ("1:1", "1:2", "neat")),
        Column("start", "date"),
        Column("signal", "number", unit="a.u."),
        Column("mass", "number", unit="mg"),
    )
)


def test_colons_within_a_level_or_a_time_separate_nothing():
    ranges = split_ranges(SCHEMA, ["ratio=1:2:neat:1:1", "start=1970-01-02 06:00:1970-01-03 12:00"])
    assert read_allowed(SCHEMA, ranges, {}) == {"ratio": ["1:2", "neat", "1:1"], "start": [1.25, 2.5]}


def test_cells_can_be_read_again():
    X = pd.DataFrame({"ratio": ["1:2"], "start": [1.89583], "signal": [2.5], "mass": [3.0]})
    cells = as_cells(SCHEMA, SCHEMA.show(X))
    assert cells.iloc[0].tolist() == ["1:2", "1970-01-02 21:30:00", "2.5", "3 mg"]
    assert SCHEMA.apply(cells)[["signal", "mass"]].iloc[0].tolist() == [2.5, 3]
