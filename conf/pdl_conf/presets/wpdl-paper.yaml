# The benchmark of "Weighted Pairwise Difference Learning" (Belaid et al. 2024), with the two -full methods added.
data: [suite:wpdl-231]
models: [Bagging, DecisionTree, ExtraTree, ExtraTrees, GradientBoosting, HistGradientBoosting, RandomForest]
protocol: {folds: 5, repeats: 5, seed: 11, validation: 0.3}
max_pairs: null
analysis: {metric: mae_std}  # the paper's MAE is on a standardised target
