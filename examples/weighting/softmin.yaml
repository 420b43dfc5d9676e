data: [suite:demo]
models: [{name: ExtraTrees, params: {n_estimators: 25}}]
protocol: {folds: 5, repeats: 1}
keep_per_anchor: true
methods: [plain, pdr, pdr-L2, pdr-full, pdr-soft]
weightings:
  soft: {use: "mine:softmin", temperature: 0.1}
