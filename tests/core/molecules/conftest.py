from itertools import product

import numpy as np
import pandas as pd
import pytest

CORES = {
    "c1ccc({})cc1": 0.0,
    "c1ccc({})nc1": 1.0,
    "C1CCC({})CC1": -1.0,
    "c1cc({})sc1": 0.5,
    "c1ccc2cc({})ccc2c1": 2.0,
}
LINKS = {"": 0.0, "C": 0.3, "CC": 0.6, "OC": -0.8}
ENDS = {"F": 0.2, "Cl": 0.9, "C#N": -1.2, "C(=O)O": -2.0, "N": 1.5, "C(C)C": 0.0}


@pytest.fixture(scope="session")
def series():
    """120 analogues, whose potency adds up over their parts and the temperature."""
    rng = np.random.default_rng(0)
    rows = [
        (core.format(link + end), CORES[core] + LINKS[link] + ENDS[end])
        for core, link, end in product(CORES, LINKS, ENDS)
    ]
    table = pd.DataFrame(rows, columns=["structure", "potency"]).sample(
        frac=1, random_state=0, ignore_index=True
    )
    table.insert(1, "celsius", rng.integers(20, 40, len(table)))
    table["potency"] = (table["potency"] + 0.1 * table["celsius"] + rng.normal(0, 0.05, len(table))).round(3)
    return table
