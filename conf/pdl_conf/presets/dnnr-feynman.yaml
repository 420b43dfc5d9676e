# The DNNR poster's figure 3. The three noise levels are our assumption: they are SRBench's.
data:
  - {source: "suite:feynman", rows: 100000, noise: 0}
  - {source: "suite:feynman", rows: 100000, noise: 0.001}
  - {source: "suite:feynman", rows: 100000, noise: 0.01}
models: [DNNR, DNNR2, KNN, HistGradientBoosting]
methods: [plain-full]
protocol: {holdout: 0.25, repeats: 1}
tracking: {artifacts: false}  # 25,000 predictions a run; the store keeps them
analysis: {metric: r2}
