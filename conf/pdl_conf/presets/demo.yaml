# Small real and generated sets that need no network: ExtraTrees with every method, and DNNR.
data: [suite:demo]
models: [ExtraTrees, DNNR]
protocol: {folds: 5, repeats: 1}
