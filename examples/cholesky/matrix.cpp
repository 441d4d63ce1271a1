#include "cholesky/matrix.hpp"

#include <cmath>
#include <random>

namespace cholesky {

std::vector<double> make_matrix(int n) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<double> entry(-0.5, 0.5);
  std::vector<double> a(size_t(n) * n);
  for (size_t j = 0; j < size_t(n); ++j) {
    // The rest has eigenvalues within 0.6 sqrt(n). A larger diagonal would hide a missed update.
    a[j + j * n] = 2 * std::sqrt(n);
    for (size_t i = j + 1; i < size_t(n); ++i) a[i + j * n] = entry(random);
  }
  return a;
}

double residual(const std::vector<double>& a, const std::vector<double>& l, int n) {
  std::minstd_rand random(2);
  std::normal_distribution<double> entry;
  std::vector<double> x(n), ax(n), llx(n);
  for (double& value : x) value = entry(random);

  for (size_t j = 0; j < x.size(); ++j) {
    const double* a_column = &a[j * n];
    const double* l_column = &l[j * n];
    double upper = 0, lx = l_column[j] * x[j];
    for (size_t i = j + 1; i < x.size(); ++i) {
      upper += a_column[i] * x[i];
      lx += l_column[i] * x[i];
    }
    ax[j] += upper;
    for (size_t i = j; i < x.size(); ++i) {
      ax[i] += a_column[i] * x[j];
      llx[i] += l_column[i] * lx;
    }
  }

  double error = 0, norm = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    error = std::hypot(error, ax[i] - llx[i]);
    norm = std::hypot(norm, ax[i]);
  }
  return error / norm;
}

}  // namespace cholesky
