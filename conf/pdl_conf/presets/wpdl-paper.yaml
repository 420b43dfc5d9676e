# The benchmark of "Weighted Pairwise Difference Learning" (Belaid et al. 2024), with Adaptive and the -full methods added.
data: [suite:wpdl-231]
models: [Bagging, DecisionTree, ExtraTree, ExtraTrees, GradientBoosting, HistGradientBoosting, RandomForest]
methods:
  - plain
  - pdr
  - pdr-Optimize
  - pdr-KLD
  - pdr-L1
  - pdr-L2
  - pdr-L1L2
  - pdr-ExtremeWeightPruning
  - pdr-InverseError
  - pdr-NegativeError
  - pdr-OrderedVoting
  - pdr-KMeansClusterCenters
  - pdr-Adaptive
  - plain-full
  - pdr-full
  - pdr-Adaptive-full
# The paper's splits, which may put a row on one side and its repeat on the other.
protocol: {folds: 5, repeats: 5, seed: 11, validation: 0.3, replicates: apart}
max_pairs: null
analysis: {metric: mae_std}  # the paper's MAE is on a standardised target
