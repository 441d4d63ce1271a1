// One rank's part of a periodic grid.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>

#include "halo/diffuse.hpp"

namespace halo {

/// West, east, north, south. `side ^ 1` is the opposite one.
inline constexpr int kSides = 4;

/// A field holds the block's cells row by row, inside a halo that is one cell wide. Boxes are in a
/// field's coordinates, so the block starts at (1, 1).
struct Block {
  Block(MPI_Comm ranks, int grid_width, int grid_height) : ranks(ranks) {
    int rank = 0, count = 0, parts[2] = {};
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &count);
    MPI_Dims_create(count, 2, parts);
    const int down = parts[0], across = parts[1];
    if (grid_width / across < 3 || grid_height / down < 3)
      throw std::invalid_argument("the grid is too small: each of " + std::to_string(across) +
                                  " x " + std::to_string(down) + " blocks needs 3 x 3 cells");
    const int column = rank % across, row = rank / across;
    const auto cut = [](long long cells, int part, int of) { return int(cells * part / of); };
    x = cut(grid_width, column, across);
    y = cut(grid_height, row, down);
    width = cut(grid_width, column + 1, across) - x;
    height = cut(grid_height, row + 1, down) - y;
    const auto at = [&](int c, int r) {
      return (r + down) % down * across + (c + across) % across;
    };
    neighbours = {at(column - 1, row), at(column + 1, row), at(column, row - 1),
                  at(column, row + 1)};
  }

  int pitch() const { return width + 2; }
  size_t field_size() const { return offset(0, height + 2); }
  size_t offset(int column, int row) const { return size_t(row) * pitch() + column; }

  /// The cells that need no halo.
  Box interior() const { return {2, 2, width - 2, height - 2}; }
  /// The block's outermost cells on a side, and the halo cells next to them.
  Box edge(int side) const { return strip(side, 1); }
  Box halo(int side) const { return strip(side, 0); }

  MPI_Comm ranks;
  int x, y, width, height;  ///< in the grid
  std::array<int, kSides> neighbours;

 private:
  Box strip(int side, int depth) const {
    if (side < 2) return {side == 0 ? depth : width + 1 - depth, 1, 1, height};
    return {1, side == 2 ? depth : height + 1 - depth, width, 1};
  }
};

}  // namespace halo
