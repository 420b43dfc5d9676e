# Small real and generated sets that need no network: ExtraTrees with the default methods, Adaptive and local pairs, and DNNR.
data: [suite:demo]
models: [ExtraTrees, DNNR]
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
  - plain-full
  - pdr-full
  - pdr-Adaptive-full
  - pdr-local
protocol: {folds: 5, repeats: 1}
