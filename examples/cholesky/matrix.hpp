// The test matrix, and the check of its factor. Both are column-major, and only the lower triangle
// counts.
#pragma once

#include <vector>

namespace cholesky {

/// Symmetric, positive definite and the same on every run.
std::vector<double> make_matrix(int n);

/// |A x - L L' x| / |A x| for a random x: the relative residual, in O(n^2).
double residual(const std::vector<double>& a, const std::vector<double>& l, int n);

}  // namespace cholesky
