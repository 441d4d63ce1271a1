// Copies and fills.
#include "work.hpp"

namespace rill::python {
namespace {

/// When a copy touches pageable memory.
enum class Way { kPlain, kUnowned, kBlocking };

/// A flat array fits any shape. Axes of size 1 do not count.
void check_shapes(nb::handle to_object, nb::handle from_object) {
  const PySpan &to = span_in(to_object), &from = span_in(from_object);
  const auto sizes = [](const PySpan& span) {
    std::vector<size_t> found;
    for (const rill_axis& axis : span.axes)
      if (axis.size != 1) found.push_back(axis.size);
    return found;
  };
  if (to.size() == from.size() &&
      (to.axes.size() == 1 || from.axes.size() == 1 || sizes(to) == sizes(from)))
    return;
  throw nb::value_error(nb::str("copy: the destination has the shape {} and the source {}")
                            .format(to_object.attr("shape"), from_object.attr("shape"))
                            .c_str());
}

void check_writable(const char* operation, const PySpan& to) {
  if (to.is_read_only)
    throw nb::value_error((std::string(operation) + ": the destination is read-only").c_str());
}

template <Way kWay>
void copy(StreamObject stream, const ArrayObject& given_to, const ArrayObject& given_from,
          Timeout timeout) {
  const nb::object to_object = as_span(given_to, stream.h),
                   from_object = as_span(given_from, stream.h);
  const PySpan &to = span_in(to_object), &from = span_in(from_object);
  if (!to.dtype.is(from.dtype) && !to.dtype.equal(from.dtype))
    throw nb::type_error(nb::str("copy: the destination holds {} and the source {}")
                             .format(to.dtype, from.dtype)
                             .c_str());
  check_writable("copy", to);
  check_shapes(to_object, from_object);

  const StreamRef queue = stream.p->value;
  const auto is_touched_at_once = [](const PySpan& span) {
    return kWay == Way::kPlain && span.storage->kind == MemoryKind::ordinary;
  };
  // A graph keeps its arrays, and so can write a pageable one in each replay.
  const bool blocks = kWay == Way::kBlocking ||
                      (is_touched_at_once(to) &&
                       unlocked([&] { return queue.capture_status() == CaptureStatus::none; }));
  const bool is_snapshot = !blocks && is_touched_at_once(from);
  const rill_wait_options wait = wait_for(timeout).options();
  const rill_copy_options options{
      .size = sizeof options,
      .blocking = blocks,
      .host_access = is_snapshot ? RILL_HOST_SNAPSHOT : RILL_HOST_IN_ORDER,
      .wait = &wait};
  const rill_array target = to.array(queue.handle()), source = from.array(queue.handle());
  Work work(stream.h);
  work.add(to_object, !blocks);
  work.add(from_object, !blocks && !is_snapshot);
  work.run(
      [&] { detail::check(rill_stream_copy_array(queue.handle(), &target, &source, &options)); });
}

void fill(StreamObject stream, const ArrayObject& given, nb::handle value) {
  const nb::object object = as_span(given, stream.h);
  const PySpan& to = span_in(object);
  check_writable("fill", to);
  const auto element =
      nb::cast<nb::bytes>(helper("rill._interop", "element_bytes")(value, to.dtype));
  rill_stream* const handle = stream.p->value.handle();
  const rill_array target = to.array(handle);
  Work work(stream.h);
  work.add(object);
  work.run([&, bytes = element.c_str()] {
    detail::check(rill_stream_fill_array(handle, &target, bytes));
  });
}

}  // namespace

void bind_copies(StreamClass& stream) {
  stream
      .def(
          "copy", copy<Way::kPlain>, "to"_a, "source"_a, "timeout"_a = nb::none(),
          "Copies in stream order, between spans or any library's arrays of one type and shape. As "
          "with cudaMemcpyAsync, it is done with pageable memory when it returns.")
      .def("copy_unowned", copy<Way::kUnowned>, "to"_a, "source"_a, "timeout"_a = nb::none(),
           "The same, but pageable memory too is read and written in stream order, after the call.")
      .def("copy_blocking", copy<Way::kBlocking>, "to"_a, "source"_a, "timeout"_a = nb::none(),
           "Copies in stream order, and returns when the data has landed.")
      .def("fill", fill, "to"_a, "value"_a,
           "Sets each element of device or pinned memory, in stream order.");
}

}  // namespace rill::python
