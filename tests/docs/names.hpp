// What the manual's C++ and CUDA fragments take for granted.
#pragma once

#include <cstdio>
#include <rill/kernel.hpp>
#include <rill/reduce.hpp>
#include <rill/rill.hpp>

using namespace std::chrono_literals;

extern rill::Context gpu, host;
extern rill::StreamRef stream, other, side, any_stream;
extern rill::Event event;
extern rill::Loop step;
extern rill::Kernel kernel;
extern rill::LaunchShape shape;
extern rill::Buffer<double> u, du, x, y, message;
extern std::vector<float> values, tile;
extern std::string source, tables;
extern std::chrono::steady_clock::time_point deadline;
extern size_t n, bytes, width, rows, layers, pitch, to_pitch, from_pitch;
extern unsigned blocks, across, down, shared_bytes;
extern int steps, iteration;
extern double t, end, alpha, *inside;

struct Allocator {
  void* allocate(size_t size);
  void deallocate(void* pointer);
};
extern Allocator umpire_pool;

void body(), other_work(), test_requests(), send(const double*data, size_t count);
void exchange(const double* outgoing, double* incoming, size_t count);
void interior(rill::StreamRef on), edges(rill::StreamRef on), advance(rill::StreamRef on);

#ifdef __CUDACC__
#include <rill/cublas.hpp>
#include <rill/cuda.hpp>
#include <rill/cusolver.hpp>

extern rill::cublas::HandlePool handles;
extern rill::cusolver::HandlePool solvers;
extern cublasHandle_t my_handle;
extern cudaStream_t their_stream;
extern cublasFillMode_t lower;
extern double *a, *result;
extern int count, *info;

template <class T>
__global__ void flux(T*, const T*, T) {}
__global__ void add_source(double*, double) {}
__global__ void first_pass(double*, const double*) {}
__global__ void second_pass(double*, const double*) {}
__global__ void raw_kernel(double*) {}
#endif
