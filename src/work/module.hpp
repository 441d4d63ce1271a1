// Modules, and finding their kernels and variables.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "src/device/allocation.hpp"
#include "src/work/kernel.hpp"

struct rill_module {};

namespace rill::core {

/// Shared by the program's handle and by graphs. When they are gone it waits in the context's
/// DisposalQueue, because unloading is safe only behind every stream, and blocks.
class Module final : public rill_module,
                     public Disposable,
                     public std::enable_shared_from_this<Module> {
 public:
  /// By the C++ names under which they were asked for.
  using Symbols = std::map<std::string, std::string, std::less<>>;

  static Module& load(Context& context, std::string image, Symbols symbols = {});
  static Module& load_file(Context& context, const char* path);
  static Module& create(Context& context);
  void close() noexcept { const auto last = std::move(handle_); }

  void define(const char* name, rill_host_kernel body, std::vector<size_t> argument_bytes);
  Kernel& kernel(const char* name);
  rill_span variable(const char* name);
  const char* symbol_of(const char* name) const;

  void free(Context&) noexcept override;

  Context& context;

 private:
  explicit Module(Context& context);
  static std::shared_ptr<Module> make(Context& context, std::chrono::microseconds patience);
  Kernel& add(const char* name, Kernel kernel) RILL_REQUIRES(mutex_);

  std::shared_ptr<Module> handle_;
  Symbols symbols_;
  std::string image_;
  void* native_ = nullptr;
  base::Mutex mutex_{base::Rank::module};
  std::map<std::string, Kernel, std::less<>> kernels_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
