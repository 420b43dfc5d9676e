# The DNNR poster's figure 7: error against the number of training rows.
data: [{source: friedman1, rows: 40000, noise: 0}]
models: [DNNR, DNNR2, KNN, HistGradientBoosting, MLP]
methods: [plain-full]
protocol: {holdout: 0.2, repeats: 3, train_sizes: [100, 300, 1000, 3000, 10000, 30000]}
analysis: {metric: mse}
