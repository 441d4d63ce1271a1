# `./dev conda` builds this with rattler-build, and tests the package in a fresh environment.
context:
  version: "0.3.0"

package:
  name: rill
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - cmake -S . -B build-package -G Ninja $CMAKE_ARGS -DBUILD_TESTING=OFF -DRILL_BUILD_BENCH=OFF
    - cmake --build build-package
    - cmake --install build-package

requirements:
  build:
    - gcc_${{ target_platform }} 13.*
    - gxx_${{ target_platform }} 13.*
    - sysroot_${{ target_platform }} 2.28.*
    - cmake >=3.25
    - ninja
  host:
    - fmt >=9
  ignore_run_exports:
    from_package:
      - fmt # only its headers are used
  run_exports:
    - ${{ pin_subpackage("rill", upper_bound="x.x") }}

tests:
  - files:
      source:
        - examples/first_steps/
    requirements:
      run:
        - gcc_${{ target_platform }} 13.*
        - gxx_${{ target_platform }} 13.*
        - sysroot_${{ target_platform }} 2.28.*
        - cmake >=3.25
        - ninja
    script:
      - rill-run --version | grep -F ${{ version }}
      - rill-run --dropin=cuda grep -F librill_cuda_dropin /proc/self/maps
      - cmake -S examples/first_steps -B consumer -G Ninja -DGPU=
      - cmake --build consumer
      - RILL_DEVICE=host consumer/first_steps | grep "says 4.2"

about:
  summary: One stream, event and context API over CUDA, HIP and the host
