// The search space: X(tile, cells) is a kernel multiply_<tile>_<cells>(c, a, b, n) that adds a b to
// c. A block computes tile x tile results, and each of its threads cells x cells of them.
#pragma once

// The last needs 4,096 threads a block. No GPU has that, so it shows a refusal being skipped.
#define TUNER_CONFIGURATIONS(X) \
  X(8, 1) X(16, 1) X(16, 2) X(32, 1) X(32, 2) X(32, 4) X(64, 2) X(64, 4) X(64, 8) X(64, 1)
