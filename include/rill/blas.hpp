/// @file
/// Binds a library's handle to a stream and a scratch workspace for one scope. The same code is
/// then right eager and captured, and graphs never share a workspace.
#pragma once

#include <map>
#include <mutex>
#include <rill/stream.hpp>

namespace rill::blas {

/// Binds a library's handles to streams and workspaces.
///
/// `Library` describes the library. Each function is called with the stream's context current.
///
///     using Handle = ...;
///     static constexpr size_t kWorkspaceBytes = ...;
///     static Handle create();   // may allocate, even during a capture
///     static void destroy(Handle) noexcept;
///     static void bind(Handle, void* native_stream, void* workspace, size_t bytes);
///
/// These are optional:
///
///     static void unbind(Handle) noexcept;       // at the scope's end, while the stream exists
///     static size_t workspace_bytes(Context);    // in place of kWorkspaceBytes
///     static void set_workspace(Handle, void*, size_t);  // in place of a second bind
///     static void order(StreamRef);              // at the scope's start, for work off that stream
///
/// Keeps handles per context, as many as were ever bound at once. Any number of threads may use it.
/// Its destructor calls the library's, which waits for the device: destroy it outside any capture.
template <class Library>
class HandlePool {
 public:
  /// The library's handle.
  using Handle = typename Library::Handle;

  /// Converts to the library's handle. For one thread, within one capture or outside any.
  class [[nodiscard]] Binding {
   public:
    /// The same as HandlePool::bind.
    /// @blocks When memory is short, and in the driver for a new handle.
    /// @threads Any; end the binding on the same one.
    /// @capture The library's work is captured, and the graph owns the workspace.
    Binding(HandlePool& pool, StreamRef stream, size_t workspace_bytes)
        : pool_(pool),
          context_(stream.context()),
          current_(context_.handle()),
          workspace_(stream.scratch(workspace_bytes)),
          loan_(stream),
          entry_(pool.take(context_)) {
      try {
        order<Library>(stream, 0);
        const RelaxedScope relaxed = context_.relax_capture();  // it may free, or query the stream
        Library::bind(entry_.mapped(), loan_.native(), workspace_.data(), workspace_bytes);
      } catch (...) {
        pool_.give_back(std::move(entry_));
        throw;
      }
    }
    /// Gives the handle back, and releases the workspace in stream order.
    /// @blocks No. @threads One at a time. @capture Legal.
    ~Binding() { pool_.give_back(std::move(entry_)); }
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;

    /// The handle, for the library's calls. @local
    operator Handle() const RILL_LIFETIME_BOUND { return entry_.mapped(); }
    /// For libraries that take their workspace as an argument. @local
    const Scratch& workspace() const RILL_LIFETIME_BOUND { return workspace_; }
    /// Takes a new workspace of `count` elements, or bytes, for a library that says what a call
    /// needs only when asked through the handle. The old one is only for the work submitted so far.
    /// @blocks When memory is short. @threads One at a time. @capture The graph owns the workspace.
    template <class T = std::byte>
    T* workspace(size_t count) const RILL_LIFETIME_BOUND {
      const size_t bytes = detail::bytes_in<T>(count);
      Scratch taken = loan_.stream().scratch(bytes);
      const RelaxedScope relaxed = context_.relax_capture();
      set_workspace<Library>(entry_.mapped(), loan_.native(), taken.data(), bytes, 0);
      workspace_ = std::move(taken);
      return workspace_.template data<T>();
    }

   private:
    HandlePool& pool_;
    Context context_;
    ContextScope current_;
    mutable Scratch workspace_;  // released after the loan has ended, so behind the library's work
    Loan loan_;
    typename std::multimap<rill_context*, Handle>::node_type entry_;
  };

  /// It starts with no handle. @local
  HandlePool() = default;
  HandlePool(const HandlePool&) = delete;
  HandlePool& operator=(const HandlePool&) = delete;
  /// Destroys the handles.
  /// @blocks Yes, for the whole device. @threads One at a time. @capture It may break any capture.
  ~HandlePool() {
    for (const auto& [context, handle] : idle_) {
      void* previous = nullptr;
      if (rill_context_enter(context, &previous) != RILL_OK) continue;  // the driver is gone
      Library::destroy(handle);
      rill_context_leave(context, previous);
    }
  }

  /// Gives a handle that works on `stream`, with a workspace of the library's usual size.
  /// @blocks When memory is short, and in the driver for a new handle.
  /// @threads Any; end the binding on the same one.
  /// @capture The library's work is captured, and the graph owns the workspace.
  Binding bind(StreamRef stream) { return bind(stream, default_bytes<Library>(stream, 0)); }
  /// The same, with a workspace of this size.
  /// @blocks When memory is short, and in the driver for a new handle.
  /// @threads Any; end the binding on the same one.
  /// @capture The library's work is captured, and the graph owns the workspace.
  Binding bind(StreamRef stream, size_t workspace_bytes) {
    return Binding(*this, stream, workspace_bytes);
  }

 private:
  using Handles = std::multimap<rill_context*, Handle>;

  template <class L>
  static auto default_bytes(StreamRef stream, int)
      -> decltype(L::workspace_bytes(stream.context())) {
    return L::workspace_bytes(stream.context());
  }
  template <class L>
  static size_t default_bytes(StreamRef, long) {
    return L::kWorkspaceBytes;
  }
  template <class L>
  static auto set_workspace(Handle handle, void*, void* workspace, size_t bytes, int)
      -> decltype(L::set_workspace(handle, workspace, bytes)) {
    L::set_workspace(handle, workspace, bytes);
  }
  template <class L>
  static void set_workspace(Handle handle, void* stream, void* workspace, size_t bytes, long) {
    L::bind(handle, stream, workspace, bytes);
  }
  template <class L>
  static auto order(StreamRef stream, int) -> decltype(L::order(stream)) {
    L::order(stream);
  }
  template <class L>
  static void order(StreamRef, long) {}
  template <class L>
  static auto unbind(Handle handle, int) -> decltype(L::unbind(handle)) {
    L::unbind(handle);
  }
  template <class L>
  static void unbind(Handle, long) {}

  typename Handles::node_type take(Context context) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (auto entry = idle_.extract(context.handle())) return entry;
    }
    const RelaxedScope relaxed = context.relax_capture();
    Handles maker{{context.handle(), Handle{}}};
    maker.begin()->second = Library::create();
    return maker.extract(maker.begin());
  }

  void give_back(typename Handles::node_type entry) noexcept {
    unbind<Library>(entry.mapped(), 0);
    const std::lock_guard<std::mutex> lock(mutex_);
    idle_.insert(std::move(entry));
  }

  std::mutex mutex_;
  Handles idle_;
};

}  // namespace rill::blas
