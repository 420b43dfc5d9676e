# The DNNR poster's figure 4, on PMLB's current regression sets.
extends: dnnr-base
data: [suite:pmlb]
protocol: {folds: 5, repeats: 1}
analysis: {metric: r2}
