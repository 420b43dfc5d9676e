site_name: pdlab
site_dir: build/site
strict: true
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
extra_css: [site.css]
hooks: [scripts/mathml.py]
markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
nav:
  - index.md
  - Tutorials: [tutorials/weighting.md, tutorials/table.md]
  - Experiments:
      - how-to/run.md
      - how-to/configure.md
      - how-to/datasets.md
      - how-to/answer.md
      - how-to/mlflow.md
      - how-to/schedule.md
      - how-to/scale-out.md
      - how-to/secrets.md
  - One table:
      - which-model.md
      - how-to/tables.md
      - how-to/fit.md
      - how-to/suggest.md
      - how-to/molecules.md
      - how-to/serve.md
  - Methods:
      - methods/pdr.md
      - methods/adaptive.md
      - methods/local-pairs.md
      - methods/dnnr.md
      - methods/auto.md
      - methods/intervals.md
      - methods/statistics.md
      - methods/speed.md
      - results.md
  - Reference:
      - glossary.md
      - reference/commands.md
      - reference/config.md
      - reference/python.md
      - reference/files.md
      - contributing.md
