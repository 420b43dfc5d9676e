"""The ready-made search spaces, each with the published space that it is adapted from.

The sources are TabRepo (github.com/autogluon/tabrepo), Grinsztajn et al.'s benchmark
(github.com/LeoGrin/tabular-benchmark), auto-sklearn (github.com/automl/auto-sklearn) and TabSurvey
(github.com/kathrinse/TabSurvey). They are made for hundreds of trials, so these keep fewer parameters and
narrower ranges. The first two stop boosting early; here the number of trees is searched, at higher rates.
The tree models' spaces hold only parameters that the compiled engine takes.
"""

from pdl_core.evaluation.search import Range, Space

_RATE, _N_TREES = Range(0.02, 0.2, log=True), Range(100, 600, log=True)

TREE: Space = {"min_samples_split": Range(2, 20), "min_samples_leaf": Range(1, 20, log=True)}
"""auto-sklearn's decision tree."""
FOREST: Space = {"max_features": ["sqrt", 0.5, 0.75, 1.0], "min_samples_split": Range(2, 32, log=True)}
"""TabRepo's extra trees."""
BAGGING: Space = {"max_features": [0.5, 0.75, 1.0], "max_samples": Range(0.5, 1.0)}
"""`FOREST`'s shares of the columns, and a share of the rows."""
GRADIENT_BOOSTING: Space = {
    "learning_rate": _RATE,
    "n_estimators": _N_TREES,
    "max_depth": Range(2, 5),
    "min_samples_leaf": Range(1, 50, log=True),
    "subsample": Range(0.5, 1.0),
}
"""Grinsztajn et al.'s."""
HIST_GRADIENT_BOOSTING: Space = {
    "learning_rate": _RATE,
    "max_iter": _N_TREES,
    "max_leaf_nodes": Range(4, 128, log=True),
    "min_samples_leaf": Range(1, 64, log=True),
    "max_features": Range(0.4, 1.0),
}
"""TabRepo's LightGBM, under scikit-learn's names."""
LIGHTGBM: Space = {
    "learning_rate": _RATE,
    "n_estimators": _N_TREES,
    "num_leaves": Range(4, 128, log=True),
    "min_child_samples": Range(1, 64, log=True),
    "colsample_bytree": Range(0.4, 1.0),
}
"""TabRepo's."""
XGBOOST: Space = {
    "learning_rate": _RATE,
    "n_estimators": _N_TREES,
    "max_depth": Range(3, 10),
    "colsample_bytree": Range(0.5, 1.0),
    "subsample": Range(0.5, 1.0),
}
"""TabRepo's, with the share of rows of `GRADIENT_BOOSTING`."""
CATBOOST: Space = {"learning_rate": _RATE, "depth": Range(4, 8), "l2_leaf_reg": Range(1.0, 5.0)}
"""TabRepo's. It keeps its 1,000 trees."""
KNN: Space = {"n_neighbors": Range(2, 50, log=True), "weights": ["uniform", "distance"], "p": [2, 1]}
"""TabRepo's."""
SVR: Space = {
    "C": Range(0.25, 256.0, log=True),
    "gamma": Range(0.001, 1.0, log=True),
    "epsilon": Range(0.005, 0.5, log=True),
}
"""auto-sklearn's, for the RBF kernel."""
MLP: Space = {
    "hidden_layer_sizes": [[width] * depth for depth in (1, 2, 3) for width in (32, 64, 128)],
    "activation": ["relu", "tanh"],
    "alpha": Range(1e-6, 0.1, log=True),
    "learning_rate_init": Range(3e-4, 0.03, log=True),
}
"""auto-sklearn's."""
TABNET: Space = {"width": Range(8, 64, log=True), "n_steps": Range(3, 5)}
"""TabSurvey's."""
RIDGE: Space = {"alpha": Range(1e-4, 1e4, log=True)}
"""As in auto-sklearn, whose range is 1e-5 to 10, but with the larger penalties that noisy tables need."""

# These follow no published space: the models choose their main settings inside `fit`, so only switches are left.
GAUSSIAN_PROCESS: Space = {"per_feature": [True, False]}
DNNR: Space = {"scaling": ["learned", None], "derivative_weights": ["uniform", "distance"]}
AUTO: Space = {"snap": [True, False]}
