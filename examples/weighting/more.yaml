extends: softmin.yaml
methods: [plain, pdr, pdr-L2, pdr-full, pdr-soft, pdr-near]
weightings:
  near: {use: "mine:nearby", width: [0.3, 1]}
