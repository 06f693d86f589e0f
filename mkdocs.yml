site_name: featsift
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: public # each module's __all__
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Tutorial: index.md
  - Jobs:
      - screening.md
      - designs.md
      - genome_scans.md
      - single_cell.md
      - bulk.md
      - survival.md
      - permutations.md
      - selectors.md
      - search.md
      - models.md
      - evaluation.md
      - parkinsons.md
      - coming_from.md
      - embedding.md
  - Reference:
      - data.md
      - statistics.md
      - pvalues.md
      - calibration.md
      - performance.md
      - api.md
      - contributing.md
