#pragma once

#include <algorithm>
#include <vector>

struct Spread {
  double low, median, high;  // the quartiles
};

inline Spread spread_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t size = samples.size();
  return {samples[size / 4], samples[size / 2], samples[size * 3 / 4]};
}
