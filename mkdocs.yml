site_name: samediff
site_dir: build/site
copyright: Apache-2.0. Not affiliated with or endorsed by the Eclipse Foundation.
strict: true
validation: { omitted_files: warn, anchors: warn }
exclude_docs: "*.py\n/dl4j-ops/"
hooks: [docs/site_pages.py]

theme: { name: readthedocs, highlightjs: false }
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_source: false
            show_labels: false
            show_attribute_values: false
            show_root_full_path: false
            separate_signature: true
            show_if_no_docstring: true
            docstring_options: { warnings: false }
