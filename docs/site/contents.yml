root: README
subtrees:
  - caption: Start
    entries:
      - file: docs/install
      - file: docs/tutorial
      - file: examples/README
  - caption: Guides
    entries:
      - file: docs/guides/faster-steps
      - file: docs/guides/porting
      - file: docs/guides/memory
      - file: docs/guides/libraries
      - file: docs/guides/debugging
      - file: docs/guides/python
      - file: docs/guides/fortran
  - caption: Choosing rill
    entries:
      - file: docs/limits
      - file: docs/benchmarks
      - file: docs/comparison
  - caption: Reference
    entries:
      - glob: docs/reference/*
      - file: CHANGELOG
  - caption: Every call
    entries:
      - file: docs/site/cpp
      - file: docs/site/c
      - file: docs/site/python
  - caption: For maintainers
    entries:
      - file: CONTRIBUTING
      - glob: docs/maintainers/*
      - file: tests/support/soft_hsa/README
