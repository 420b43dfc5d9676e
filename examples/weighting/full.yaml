extends: softmin.yaml
methods: [pdr-full, pdr-soft, pdr-short-full, pdr-Adaptive-full]
weightings:
  short: {use: "mine:short_steps", power: 1.0}
