# DNNR against the poster's rivals, each tuned with the same number of trials in every training fold.
# DNNR chooses its own settings as it fits. Four of the rivals are optional extras.
data: [suite:dnnr-base]
models:
  - DNNR
  - DNNR2
  - {name: KNN, tune: &budget {trials: 10}}
  - {name: CatBoost, tune: *budget}
  - {name: XGBoost, tune: *budget}
  - {name: LightGBM, tune: *budget}
  - {name: MLP, tune: *budget}
  - {name: TabNet, tune: *budget}
methods: [plain-full]
protocol: {folds: 5, repeats: 1}
analysis: {metric: mse}
