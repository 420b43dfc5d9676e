"""The datasets behind Auto's figures, in two parts: one it was designed on, and one kept for reporting.

The PMLB sets are dealt alternately in name order, after copies of one dataset were reduced to one. The
ARFF sets are those that PMLB does not also hold.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from pdl_core.arrays import IntArray
from pdl_core.data import DataSpec

MAX_TRAIN, MAX_TEST = 240, 400

PMLB = {
    "design": """1027_ESL 1030_ERA 1096_FacultySalaries 197_cpu_act 210_cloud 230_machine_cpu
        485_analcatdata_vehicle 527_analcatdata_election2000 542_pollution 556_analcatdata_apnea2 663_rabe_266
        678_visualizing_environmental 695_chatfield_4 712_chscase_geyser1 579_fri_c0_250_5 591_fri_c1_100_10
        602_fri_c3_250_10 644_fri_c4_250_25 651_fri_c0_100_25""",
    "report": """1029_LEV 1089_USCrime 195_auto_price 201_pol 228_elusage 294_satellite_image 503_wind
        529_pollen 547_no2 560_bodyfat 666_rmftsa_ladata 690_visualizing_galaxy 706_sleuth_case1202
        596_fri_c2_250_5 611_fri_c3_100_5 615_fri_c4_250_10 621_fri_c0_100_10 647_fri_c1_250_10
        653_fri_c0_250_25""",
}
FILES = {
    "design": """arff/analcatdata_michiganacc.arff arff/analcatdata_seropositive.arff::target=Positive
        arff/analcatdata_wildcat.arff arff/arsenic-female-lung.arff::drop=group arff/baskball.arff
        arff/boston_corrected.arff::target=CMEDV::drop=MEDV,OBS.,TOWN arff/diggle_table_a1.arff arff/kidney.arff
        arff/newton_hema.arff::target=cells_percentage arff/plasma_retinol.arff arff/rabe_265.arff
        arff/sensory.arff arff/visualizing_hamster.arff""",
    "report": """arff/analcatdata_hiroshima.arff::target=Aberrant_cells arff/analcatdata_vineyard.arff
        arff/analcatdata_olympic2000.arff::target=Total2000::drop=Country,Gold2000,Silver2000,Bronze2000
        arff/bolts.arff arff/chscase_census2.arff arff/chscase_vine2.arff arff/diabetes_numeric.arff
        arff/disclosure_x_bias.arff arff/hutsof99_logis.arff arff/lowbwt.arff arff/pyrim.arff
        arff/rmftsa_ctoarrivals.arff arff/sleuth_case1201.arff::target=sat::drop=state arff/socmob.arff
        arff/transplant.arff::target=z arff/visualizing_slope.arff::target=error arff/wisconsin.arff
        raw/autoMPG6.dat raw/forestfires.csv raw/qsar_fish_toxicity.csv raw/winequality-red.csv""",
}


def sources(data: Path, part: str) -> dict[str, DataSpec]:
    """The datasets of ``part``, "design" or "report", by name."""
    specs = {name: DataSpec(str(data / "pmlb" / name / f"{name}.tsv.gz")) for name in PMLB[part].split()}
    for source in FILES[part].split():
        target = None if "::target=" in source else "last"
        specs[Path(source.split("::")[0]).stem] = DataSpec(str(data / source), target=target)
    return specs


def splits(n_rows: int) -> Iterator[tuple[IntArray, IntArray]]:
    """Five folds; for larger sets, three draws of 240 training rows and up to 400 test rows."""
    if n_rows <= 1.25 * MAX_TRAIN:
        yield from KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows))
        return
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(n_rows)
        yield order[:MAX_TRAIN], order[MAX_TRAIN : MAX_TRAIN + MAX_TEST]
