"""Draw the README's picture of the idea, from a real fit on ten rows."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pdl_core import PairwiseDifferenceRegressor

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8c8c8c"
QUERY = 5.2

x = np.array([0.5, 1.4, 2.3, 3.3, 4.1, 6.2, 7.0, 7.9, 8.8, 9.6])
y = 2 + 0.6 * x + np.random.default_rng(3).normal(0, 0.45, len(x))
model = PairwiseDifferenceRegressor(random_state=0).fit(x[:, None], y)
answers, prediction = model.predict_per_anchor([[QUERY]])[0], model.predict([[QUERY]])[0]

figure = Figure(figsize=(7.5, 3.2), layout="constrained")
axes = figure.subplots()
arrow = {"arrowstyle": "->", "color": GREY, "shrinkA": 5, "shrinkB": 3}
for anchor, target, answer in zip(x, y, answers, strict=True):
    axes.annotate("", (QUERY, answer), (anchor, target), arrowprops=arrow)
axes.axvline(QUERY, color=GREY, linestyle=":", linewidth=1)
axes.plot(x, y, "o", color=BLUE, markersize=8, label="An anchor: a training row with a known target")
axes.plot([], [], color=GREY, label="The predicted difference to the new row")
axes.plot(
    QUERY,
    prediction,
    "D",
    color=ORANGE,
    markersize=9,
    zorder=5,
    label="The prediction: the mean of the answers",
)
axes.set(xlabel="Feature", ylabel="Target", yticks=[])
axes.set_xticks([QUERY], ["new row"])
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="upper left", fontsize=9)
figure.savefig(Path(__file__).resolve().parents[1] / "docs" / "images" / "idea.png", dpi=130)
