// What has to happen around each operation that is given arrays or Python's functions.
//
// Memory that another library shares has *peers*: the null stream, and the streams that the library
// has named. An operation on that memory follows the peers' work so far, and their later work
// follows the operation.
#pragma once

#include "objects.hpp"

namespace rill::python {

/// What a graph that Python has captured refers to. The native graph holds no reference to any of
/// it, since the collector could not see that. Each launch holds one instead.
struct GraphUses {
  /// From now on the native graph keeps `kept` too, for copies that Python does not know.
  void keep_with_native_graph() const;
  void add(const std::shared_ptr<Storage>& storage);

  nb::list kept;
  std::vector<std::weak_ptr<Storage>> memory;
  std::shared_ptr<nb::handle> of_native_graph;
};

/// Collects what the work in a stream's capture uses, from when the capture has begun.
class OpenCapture {
 public:
  explicit OpenCapture(const PyStream& stream);
  ~OpenCapture();
  OpenCapture(const OpenCapture&) = delete;
  OpenCapture& operator=(const OpenCapture&) = delete;

  /// Null if the stream is in no capture that Python began.
  static GraphUses* of(const PyStream& stream);

  GraphUses uses;

 private:
  uint64_t id_ = 0;
};

/// 0 if the stream is not capturing. It calls no Python.
uint64_t capture_id(const PyStream& stream);
/// Keeps the object until the stream has passed its work so far, or with its capture's graph.
void keep_alive(const PyStream& stream, nb::handle object);
/// Counts another library's array that the stream now keeps, and waits if it keeps too much.
void limit_kept(PyStream& stream, const PySpan& span);

class Work {
 public:
  explicit Work(nb::handle stream) : object_(stream), stream_(stream_in(stream)) {}

  /// The work uses that Span, which outlives this. If it does so only during the call, the span
  /// need not be kept.
  void add(nb::handle span, bool is_used_later = true);
  /// The work uses PyTorch's or CuPy's array, which outlives this, and has those peers. Its owner
  /// reuses it in their order, so only a graph has to keep it.
  void add(nb::handle array, nb::handle peers);
  /// The work is a launch of that graph.
  void add(const GraphUses& graph);

  /// Calls `submit` without the GIL.
  template <class Submit>
  void run(Submit submit) {
    try {
      unlocked([&] {
        follow_peers();
        try {
          submit();
        } catch (...) {
          lead_peers(false);
          throw;
        }
        lead_peers(true);
      });
    } catch (...) {
      finish_after_failure();
      throw;
    }
    finish();
  }

  // The same in steps. The first two call no Python.
  void follow_peers();
  void lead_peers(bool may_throw);
  void finish();

 private:
  struct Used {
    nb::handle span;
    bool is_used_later;
  };

  void add_peer(nb::handle peer);
  /// A part of the work may be queued.
  void finish_after_failure() noexcept;

  const nb::handle object_;
  PyStream& stream_;
  std::vector<Used> spans_;
  std::vector<nb::handle> arrays_;
  const GraphUses* graph_ = nullptr;
  std::vector<nb::object> peers_;
  std::vector<const PyStream*> followed_;
  bool is_captured_ = false;
};

}  // namespace rill::python
