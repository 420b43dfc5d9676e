# The experiment as it was run, without secrets. Repeat it with: pdlab run THIS_FILE
name: sample
data:
- source: friedman1
  rows: 20
target: null
models:
- name: ExtraTree
  label: null
  params: {}
  grid: {}
  tune: null
  methods: null
  pair_features: all
- name: Ridge
  label: null
  params: {}
  grid: {}
  tune:
    trials: 2
    space: {}
  methods:
  - plain
  pair_features: all
methods:
- plain
- pdr
- pdr-L2
- pdr-soft-cv
- pdr-near-full
weightings:
  soft:
    use: mine:soft
  near:
    use: mine:near
protocol:
  folds: 2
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
  enabled: false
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
keep_per_anchor: true
module_folders:
- ../../..
recorded:
  pdlab: 0.3.0
  libraries:
    python: 3.11.7
    numba: 0.68.1
    numpy: 2.4.6
    pandas: 3.1.2
    scikit-learn: 1.9.1
    scipy: 1.17.1
  folder: ../../..
  data:
    friedman1: aff3a5d8fb96c44e81133456ff360a9f
  left_out: []
  modules:
    mine.py: |
      def soft(evidence, base=0.5):
          return base**evidence.errors

      def near(evidence):
          return lambda queries, predictions: 1 / (1 + abs(predictions - evidence.anchor_targets))
