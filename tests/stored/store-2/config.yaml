# The experiment as it was run, without secrets, cluster or alerts. Repeat it with: pdlab run THIS_FILE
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
  methods: null
  pair_features: all
methods:
- plain
- pdr
- pdr-L2
- pdr-soft
- pdr-soft-cv
weightings:
  L2:
    l2:
    - 0.1
    - 1
  soft:
    use: mine:soft
protocol:
  folds: 2
  repeats: 1
  seed: 11
  validation: 0.3
  holdout: null
  train_sizes: []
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
keep_per_anchor: true
module_folders: []
recorded:
  pdlab: 0.1.0
  data:
    friedman1: aff3a5d8fb96c44e81133456ff360a9f
  left_out: []
  modules:
    mine.py: |
      def soft(evidence, base=0.5):
          return base**evidence.errors
