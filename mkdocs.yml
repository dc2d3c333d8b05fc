site_name: factorsieve
site_description: Walk-forward backtests of factor portfolios that cannot see the future
strict: true
use_directory_urls: false  # so that the pages open from disk, with no server
hooks: [manual/hooks.py]
watch: [adapters, examples, framework, plugins, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: |
  /examples/*
  !/examples/README.md

theme:
  name: material
  font: false
  custom_dir: manual/theme
  features: [navigation.sections, navigation.footer, content.code.copy, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
extra_css: [manual.css]
extra:
  polyfills: [iframe-worker.js]  # under this name, it stops the offline plugin from fetching one

markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [framework, plugins, adapters]
          options:
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_source: false
            show_labels: false
            show_symbol_type_heading: true
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            merge_init_into_class: true
            line_length: 88
            docstring_section_style: list

nav:
  - Home: index.md
  - Start here:
      - guides/from-code.md
      - guides/ensemble.md
      - guides/plugin.md
      - Examples: examples/README.md
  - Running:
      - data.md
      - experiments.md
      - mandates.md
      - costs.md
      - schedules.md
      - accounting.md
      - orders.md
      - adapters.md
  - Methods:
      - method.md
      - generators.md
      - forecasting.md
      - trust.md
      - allocators.md
      - covariances.md
  - Judging a result:
      - report.md
      - attribution.md
      - choosing.md
      - evidence.md
  - Extending:
      - plugins.md
      - Contracts:
          - contracts/generator.md
          - contracts/forecaster.md
          - contracts/ranker.md
          - contracts/allocator.md
          - contracts/covariance.md
          - contracts/selector.md
          - contracts/trader.md
          - contracts/cost_model.md
          - contracts/combiner.md
  - Reference:
      - reference/commands.md
      - reference/plugins.md
      - reference/factorsieve.md
      - reference/factorsieve_plugins.md
      - reference/factorsieve_adapters.md
  - The project:
      - results.md
      - speed.md
      - architecture.md
      - contributing.md
      - CHANGELOG.md
