// The tile operations as a host kernel over the system's LAPACK.
#include "cholesky/library.hpp"

// Fortran passes the length of each string at the end.
extern "C" {
void dpotrf_(const char* triangle, const int* n, double* a, const int* lda, int* info, size_t);
void dtrsm_(const char* side, const char* triangle, const char* transpose, const char* diagonal,
            const int* m, const int* n, const double* alpha, const double* a, const int* lda,
            double* b, const int* ldb, size_t, size_t, size_t, size_t);
void dsyrk_(const char* triangle, const char* transpose, const int* n, const int* k,
            const double* alpha, const double* a, const int* lda, const double* beta, double* c,
            const int* ldc, size_t, size_t);
void dgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
            const int* k, const double* alpha, const double* a, const int* lda, const double* b,
            const int* ldb, const double* beta, double* c, const int* ldc, size_t, size_t);
}

namespace cholesky {
namespace {

void run_task(Task task) {
  const double one = 1, minus_one = -1;
  const int* ld = &task.stride;
  int info = 0;
  switch (task.operation) {
    case Operation::potrf: dpotrf_("L", &task.rows, task.c, ld, &info, 1); break;
    case Operation::trsm:
      dtrsm_("R", "L", "T", "N", &task.rows, &task.columns, &one, task.a, ld, task.c, ld, 1, 1, 1,
             1);
      break;
    case Operation::syrk:
      dsyrk_("L", "N", &task.rows, &task.depth, &minus_one, task.a, ld, &one, task.c, ld, 1, 1);
      break;
    case Operation::gemm:
      dgemm_("N", "T", &task.rows, &task.columns, &task.depth, &minus_one, task.a, ld, task.b, ld,
             &one, task.c, ld, 1, 1);
      break;
  }
  if (info != 0) throw std::runtime_error("the matrix is not positive definite");
}

class Lapack final : public Library {
 public:
  const char* name() const override { return "lapack"; }
  rill::Context context() const override { return host_; }
  void submit(rill::StreamRef stream, const Task& task) override {
    with_tiles(task, [&](auto... tiles) { rill::declare_launch(stream, tiles...); });
    stream.launch(kernel_, {1, 1}, task);
  }

 private:
  rill::Context host_ = rill::Context::open("host");
  rill::Kernel kernel_ = rill::Kernel::host(host_, run_task, "tile operation");
};

}  // namespace

std::unique_ptr<Library> open_library() { return std::make_unique<Lapack>(); }

}  // namespace cholesky
