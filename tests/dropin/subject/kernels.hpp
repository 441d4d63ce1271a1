// The device code of the subject. The software HSA layer runs a host body in place of each kernel.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

/// After `micros`: *to = *to * scale + *from + offset. A null `from` counts as 0.
struct Mix {
  uint32_t* to;
  const uint32_t* from;
  uint32_t scale;
  uint32_t offset;
  uint32_t micros;

  void apply() const { *to = *to * scale + (from ? *from : 0) + offset; }
};

// Both use <<<>>>.
void launch_mix(hipStream_t stream, Mix work);
void launch_hold(hipStream_t stream, void* gate);

const void* mix_kernel();
const void* input_symbol();
const void* output_symbol();
