# The DNNR poster's base datasets (Nader, Sixt and Landgraf). The choice of the eight sets is our assumption.
data: [suite:dnnr-base]
models:
  - DNNR
  - DNNR2
  - {name: KNN, grid: {n_neighbors: [2, 5, 10, 20], weights: [uniform, distance]}}
  - GradientBoosting
  - HistGradientBoosting
  - RandomForest
  - MLP
  - Ridge
methods: [plain-full]
protocol: {folds: 10, repeats: 1}
analysis: {metric: mse}
