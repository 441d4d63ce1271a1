// What may stand on each side of a copy, and who keeps it alive. For StreamRef's use.
#pragma once

#include <rill/memory.hpp>
#include <variant>

namespace rill::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

/// `Side` is as a forwarding reference deduces it.
template <class Side, class Plain = std::decay_t<Side>>
inline constexpr bool kIsView = kIs<Plain, Span> || kIs<Plain, Buffer>;
template <class Side>
inline constexpr bool kIsShared = kIs<std::decay_t<Side>, std::shared_ptr>;
template <class Side>
inline constexpr bool kIsMoved = kIs<Side, std::vector>;

/// An asynchronous copy outlives the statement, so it takes ordinary memory only with its
/// ownership.
template <class To, class From>
using IfOwnershipIsClear = std::enable_if_t<(kIsView<To> || kIsShared<To>)&&(
    kIsView<From> || kIsShared<From> || kIsMoved<From>)>;

template <class Side>
auto span_of(Side& side) {
  if constexpr (kIs<std::remove_const_t<Side>, Span>) {
    return side;
  } else if constexpr (kIs<std::remove_const_t<Side>, Buffer>) {
    return side.span();
  } else if constexpr (kIsShared<Side>) {
    if (!side) throw Error(RILL_ERROR_INVALID_HANDLE, "copy: the shared_ptr is empty");
    return span_of(*side);
  } else {
    return unowned(side);
  }
}

/// What rill holds of one side until the stream has passed the copy.
template <class Side>
using Kept =
    std::conditional_t<kIsShared<Side> || kIsMoved<Side>, std::decay_t<Side>, std::monostate>;

template <class To, class From>
void submit_copy(rill_stream* stream, Span<To> to, Span<From> from, const Rectangle* rectangle,
                 rill_copy_options options, const Wait& wait) {
  static_assert(std::is_same_v<To, std::remove_const_t<From>>,
                "a copy needs one element type on both sides, and a destination that is not const");
  const auto bytes = [](size_t count) {
    return count > SIZE_MAX / sizeof(To) ? SIZE_MAX : count * sizeof(To);
  };
  if (rectangle) {
    if (rectangle->width == 0 || rectangle->rows == 0) from = from.subspan(0, 0);
    options.row_bytes = bytes(rectangle->width);
    options.rows = rectangle->rows;
    options.to_pitch = bytes(rectangle->to_pitch);
    options.from_pitch = bytes(rectangle->from_pitch);
  }
  const rill_wait_options wait_options = wait.options();
  options.wait = &wait_options;
  check(rill_stream_copy(stream, &to.handle(), &from.handle(), &options));
}

template <class To, class From>
void copy(rill_stream* stream, To&& to, From&& from, const Rectangle* rectangle, const Wait& wait) {
  auto options = sized<rill_copy_options>();
  const auto target = span_of(to);
  const auto source = span_of(from);
  if constexpr (kIsView<To> && kIsView<From>) {
    submit_copy(stream, target, source, rectangle, options, wait);
  } else {
    using Both = std::pair<Kept<To>, Kept<From>>;
    auto kept = std::make_unique<Both>();
    if constexpr (kIsShared<To>) kept->first = to;
    if constexpr (kIsShared<From>) kept->second = from;
    if constexpr (kIsMoved<From>) kept->second.swap(from);  // its elements stay where they are
    options.source_is_final = kIsMoved<From>;
    options.release = &destroy<Both>;
    options.user = kept.get();
    try {
      submit_copy(stream, target, source, rectangle, options, wait);
    } catch (...) {
      if constexpr (kIsMoved<From>) kept->second.swap(from);  // a failure loses nothing
      throw;
    }
    static_cast<void>(kept.release());
  }
}

template <class To, class From>
void copy_blocking(rill_stream* stream, To& to, From& from, const Rectangle* rectangle,
                   const Wait& wait) {
  auto options = sized<rill_copy_options>();
  options.blocking = 1;
  submit_copy(stream, span_of(to), span_of(from), rectangle, options, wait);
}

}  // namespace rill::detail
