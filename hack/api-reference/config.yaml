# The configuration of crd-ref-docs, which writes docs/api.md with the templates in this directory.
processor:
  ignoreTypes:
    - v1alpha1\.\w+List$
