site_name: Unifilar
use_directory_urls: false
strict: true

theme:
  name: readthedocs
  highlightjs: false

extra_css: [tables.css]

validation:
  anchors: warn
  omitted_files: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_attribute_values: false
            show_labels: false
            inherited_members: true
            members_order: source
            separate_signature: true
            filters: ["!^_", "!^model_"]

nav:
  - Home: index.md
  - Guides:
      - guides/learn-from-a-log.md
      - guides/find-regimes.md
      - guides/monitor-a-system.md
      - guides/model-choices.md
      - guides/train-agents.md
      - guides/inspect-an-agent.md
      - guides/causal-features.md
  - Models:
      - concepts.md
      - inputs.md
      - reading.md
      - outputs.md
      - verdict.md
      - method.md
      - generators.md
      - measurements.md
      - policies.md
      - offline.md
      - monitoring.md
      - comparing.md
  - Agents:
      - agents.md
      - pixels.md
      - experiments.md
      - extending.md
      - probing.md
      - invariance.md
  - Reference:
      - api.md
      - interfaces.md
      - dashboard.md
      - service.md
      - deployment.md
      - limits.md
      - benchmarks.md
  - Development:
      - architecture.md
