// Entry points for copies and fills of arrays with any strides. They call other entry points, so
// that the checker and a trace see each part, and each temporary, as the program's.
#include "src/api/entry.hpp"
#include "src/capture/capture.hpp"
#include "src/stream/lifetime.hpp"
#include "src/support/sized.hpp"
#include "src/support/wait.hpp"
#include "src/work/array_parts.hpp"
#include "src/work/host_writes.hpp"
#include "src/work/place.hpp"
#include "src/work/volume.hpp"

using namespace rill::core;

namespace {

/// An entry point has failed, and has set the thread's last error.
struct PartFailed {
  rill_status status;
};

void check_part(rill_status status) {
  if (status != RILL_OK) throw PartFailed{status};
}

template <class Function>
rill_status entry_with_parts(const char* operation, Function function) {
  rill_status of_part = RILL_OK;
  const rill_status status = entry(operation, [&] {
    try {
      function();
    } catch (const PartFailed& failed) {
      of_part = failed.status;
    }
  });
  return status != RILL_OK ? status : of_part;
}

/// Pageable memory in which the host reorders an array, since the device would take many copies.
struct Reordering {
  Reordering(const Array& host, const Array& other, bool is_source)
      : bytes(std::make_unique_for_overwrite<char[]>(host.count * host.first.bytes)),
        dense(other.dense_twin({bytes.get(), 0, RILL_MEMORY_ORDINARY, nullptr})),
        parts(is_source ? dense : host, is_source ? host : dense) {}

  const std::unique_ptr<char[]> bytes;
  const Array dense;
  const ArrayParts parts;
};

class ArrayCopy {
 public:
  ArrayCopy(Stream& stream, const rill_copy_options& options)
      : stream_(stream), options_(options) {}

  void run(const Array& to, const Array& from) const {
    const ArrayParts parts(to, from);
    if (may_overlap(to, from, parts)) return through_scratch(to, from);
    if (parts.count > 1) {
      const auto gains = [&](const Array& host, const Array& other) {
        return is_on_host(host) &&
               ArrayParts(other.dense_twin(other.first), other).count < parts.count;
      };
      if (gains(from, to)) return gather_source(to, from);
      if (!is_on_host(from) && gains(to, from)) return scatter_destination(to, from);
    }
    copy_parts(parts, options_);
  }

 private:
  rill_memory_kind kind_of(const Array& array) const {
    const rill_span& first = array.first;
    return first.kind != RILL_MEMORY_UNKNOWN ? first.kind
                                             : describe_pointer(stream_.context, first.data).kind;
  }
  bool is_pageable(const Array& array) const { return kind_of(array) == RILL_MEMORY_ORDINARY; }
  bool is_on_host(const Array& array) const { return Place{kind_of(array), 0}.on_host(); }
  /// Whether the options have the call itself read or write that array.
  bool is_touched_at_once(const Array& array) const {
    return options_.blocking || (options_.host_access == RILL_HOST_DEFAULT && is_pageable(array) &&
                                 !current_capture(resolve(stream_)));
  }

  static bool may_overlap(const Array& to, const Array& from, const ArrayParts& parts) {
    if (to.begin() + to.reach() <= from.begin() || from.begin() + from.reach() <= to.begin())
      return false;
    const rill_copy_shape& shape = parts.shape;
    return parts.count > 1 || sides_overlap({to.begin(), from.begin(), shape.row_bytes, shape.rows,
                                             shape.layers, shape.to_pitch, shape.from_pitch,
                                             shape.to_layer_pitch, shape.from_layer_pitch, -1, -1});
  }

  void copy_parts(const ArrayParts& parts, rill_copy_options options) const {
    options.shape = &parts.shape;
    parts.for_each([&](const rill_span& to, const rill_span& from) {
      check_part(rill_stream_copy(&stream_, &to, &from, &options));
    });
  }

  rill_copy_options with(rill_host_access access, bool blocking) const {
    return {.size = sizeof options_,
            .blocking = blocking,
            .host_access = access,
            .wait = options_.wait};
  }

  void through_scratch(const Array& to, const Array& from) const {
    rill_scratch* handle = nullptr;
    check_part(rill_scratch_create(&stream_, from.count * from.first.bytes, 0, RILL_MEMORY_DEVICE,
                                   &handle));
    const std::unique_ptr<rill_scratch, void (*)(rill_scratch*)> scratch(handle,
                                                                         rill_scratch_destroy);
    rill_span memory{};
    check_part(rill_scratch_span(handle, nullptr, &memory));
    const Array temporary = from.dense_twin(memory);
    run(temporary, from);
    const bool is_snapshot = options_.host_access == RILL_HOST_SNAPSHOT;
    ArrayCopy(stream_, is_snapshot ? with(RILL_HOST_IN_ORDER, false) : options_).run(to, temporary);
  }

  void gather_source(const Array& to, const Array& from) const {
    const auto reordering = std::make_shared<Reordering>(from, to, true);
    const ArrayParts parts(to, reordering->dense);
    if (options_.host_access != RILL_HOST_SNAPSHOT && !is_touched_at_once(from)) {
      reorder_in_stream(reordering);
      return copy_and_keep(parts, reordering, is_touched_at_once(to));
    }
    if (Wait wait(options_.wait); options_.blocking)
      check_part(rill_stream_synchronize(&stream_, options_.wait));
    else
      HostWrite::await(from.begin(), from.reach(), wait);
    reordering->parts.copy_on_host();
    copy_parts(parts, is_touched_at_once(to) ? with(RILL_HOST_IN_ORDER, true)
                                             : with(RILL_HOST_SNAPSHOT, false));
  }

  void scatter_destination(const Array& to, const Array& from) const {
    const auto reordering = std::make_shared<Reordering>(to, from, false);
    const ArrayParts parts(reordering->dense, from);
    if (is_touched_at_once(to)) {
      copy_parts(parts, with(RILL_HOST_IN_ORDER, true));
      return reordering->parts.copy_on_host();
    }
    auto write = HostWrite::prepare(resolve(stream_), to.begin(), to.reach());
    copy_and_keep(parts, reordering, false);
    reorder_in_stream(reordering);
    HostWrite::note(std::move(write));
  }

  using Shared = std::shared_ptr<Reordering>;
  static void drop(void* shared) { delete static_cast<Shared*>(shared); }

  /// Each part keeps the memory, since a later part may fail.
  void copy_and_keep(const ArrayParts& parts, const Shared& reordering, bool blocking) const {
    rill_copy_options options = with(RILL_HOST_IN_ORDER, blocking);
    options.shape = &parts.shape;
    options.release = drop;
    parts.for_each([&](const rill_span& to, const rill_span& from) {
      auto share = std::make_unique<Shared>(reordering);
      options.user = share.get();
      check_part(rill_stream_copy(&stream_, &to, &from, &options));
      static_cast<void>(share.release());
    });
  }

  void reorder_in_stream(const Shared& reordering) const {
    auto share = std::make_unique<Shared>(reordering);
    const auto reorder = [](void* shared) {
      (*static_cast<Shared*>(shared))->parts.copy_on_host();
    };
    check_part(rill_stream_call(&stream_, reorder, drop, share.get()));
    static_cast<void>(share.release());
  }

  Stream& stream_;
  const rill_copy_options options_;
};

}  // namespace

rill_status rill_stream_copy_array(rill_stream* stream, const rill_array* destination,
                                   const rill_array* source, const rill_copy_options* given) {
  return entry_with_parts("copy", [&] {
    const Array to(required(destination, "destination"), "destination"),
        from(required(source, "source"), "source");
    rill_copy_options options = read_options(given);
    options.size = sizeof options;
    if (options.shape || options.release)
      fail(RILL_ERROR_INVALID_ARGUMENT, "a copy of arrays takes no `shape` and no `release`");
    if (to.first.bytes != from.first.bytes)
      fail(RILL_ERROR_INVALID_ARGUMENT,
           "the destination's elements have {} bytes and the source's {}", to.first.bytes,
           from.first.bytes);
    if (to.count != from.count)
      fail(RILL_ERROR_OUT_OF_RANGE, "the destination has {} elements and the source {}", to.count,
           from.count);
    const ArrayCopy copy(RILL_STREAM(stream), options);
    if (to.count > 0)
      copy.run(to, from);
    else if (options.blocking)
      check_part(rill_stream_synchronize(stream, options.wait));
  });
}

rill_status rill_stream_fill_array(rill_stream* stream, const rill_array* destination,
                                   const void* value) {
  return entry_with_parts("fill", [&] {
    const Array to(required(destination, "destination"), "destination");
    if (to.count == 0) return;
    const ArrayParts parts(to, to, 2);
    const rill_fill_shape rows{sizeof rows, parts.shape.row_bytes, parts.shape.rows,
                               parts.shape.to_pitch};
    parts.for_each([&](const rill_span& part, const rill_span&) {
      check_part(rill_stream_fill(stream, &part, value, to.first.bytes, &rows));
    });
  });
}
