// Gives the batching engine a backend's table to work with.
#pragma once

#include "batch/target.hpp"
#include "src/stream/stream.hpp"

namespace rill::core {

/// All of a launch but its grid and the values of its arguments.
struct LaunchForm : batch::Form {
  static constexpr size_t kMostArguments = 256;

  /// What a held launch's bytes begin with. The arguments follow.
  struct Header {
    uint32_t grid[3];
    uint32_t padding;
    rill_host_kernel host_kernel;  // a copy, since the original need not outlast the call
  };

  /// What tells the launch's kernel from others.
  static const void* identity(const Context& context, const rill_launch& launch);
  static uint64_t signature(const Context& context, const rill_launch& launch);

  LaunchForm(const Context& context, const rill_launch& launch);
  bool matches(const Context& context, const rill_launch& launch) const;
  /// Empty if the launch cannot be held. `room` has List::kMostCommandBytes.
  std::span<const std::byte> pack(const rill_launch& launch, std::byte* room) const;

  const void* const kernel;
  const bool is_host_kernel, is_programmatic;
  const rill_launch_shape shape;  // with the grid of the launch that the backend has accepted
  const std::vector<size_t> argument_bytes;
  std::vector<size_t> offsets;
  size_t total_bytes = sizeof(Header);
  uint32_t largest_grid[3] = {};  // as far as the backend says
};

class BackendTarget final : public batch::Target {
 public:
  explicit BackendTarget(Context& context) : context_(context) {}

  void enter() override;
  void leave() override;
  void submit(const batch::Stream& stream, const batch::Command& command) override;
  bool is_idle() override;
  size_t bytes_of_empty_executable() const override;
  std::unique_ptr<batch::Executable> instantiate(std::span<const batch::Command> chain) override;

  /// Whether the backend has refused any held launch.
  bool has_ever_failed() const { return has_ever_failed_; }

 private:
  Context& context_;
  std::atomic<bool> has_ever_failed_{false};
};

/// A loop's stream, as the engine knows it.
struct LoopStream : batch::Stream {
  explicit LoopStream(void* native) : Stream(native, batch::Order::kNonBlocking) {}

  /// The backend's code for a held launch that it has refused after all.
  mutable std::atomic<int> failure{0};
};

}  // namespace rill::core
