# The experiment as it was run, without secrets. Repeat it with: pdlab run THIS_FILE
name: lab
data:
- source: friedman1
  name: a
  rows: 30
target: null
models:
- name: Ridge
  label: null
  params: {}
  grid: {}
  tune: null
  methods: null
  pair_features: all
methods:
- plain
- pdr-L2
weightings: {}
protocol:
  folds: 3
  repeats: 1
  seed: 11
  validation: 0.3
  holdout: null
  train_sizes: []
  replicates: auto
engine: auto
max_pairs: auto
fold_timeout: 14400
tracking:
  enabled: true
  artifacts: true
  experiment: null
analysis:
  metric: mae
  higher_is_better: null
  alpha: 0.05
  tie_tolerance: 1.0e-12
  folds: null
  all_pairs: false
  compare: []
  against: null
  margin: 0.01
keep_per_anchor: false
module_folders: []
recorded:
  pdlab: 0.3.0
  libraries:
    python: 3.11.7
    numba: 0.68.1
    numpy: 2.4.6
    pandas: 3.1.2
    scikit-learn: 1.9.1
    scipy: 1.17.1
  folder: ../../../../..
  data:
    a: 2ac79e6d6f3d8ff6ab0572f64c0d191e
  left_out: []
  modules: {}
