// One of the program's calls to the driver, whatever its signature.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>

#include "dropin/cuda/driver.hpp"
#include "dropin/cuda/roles.hpp"

namespace rill::dropin::cuda {

struct EntryPoint : Classification {
  const char* name = nullptr;
  void* function = nullptr;  ///< the driver's
};

using Word = uintptr_t;

/// On x86-64 and aarch64, integers and pointers travel in registers and then in words on the stack,
/// and floating-point numbers in registers of their own. A function ignores what it does not
/// declare. So this passes on the arguments of any entry point, one of a later driver included.
struct Call {
  const EntryPoint& entry;
  std::array<Word, 18> words;
  std::array<double, 4> reals;
  Handle current = nullptr;  ///< the calling thread's context

  /// Calls the driver.
  int forward() const {
    const auto call = [&](auto... arguments) {
      return reinterpret_cast<int (*)(decltype(arguments)...)>(entry.function)(arguments...);
    };
    return std::apply(call, std::tuple_cat(words, reals));
  }

  template <class T>
  T argument(size_t position) const {
    if constexpr (std::is_pointer_v<T>)
      return reinterpret_cast<T>(words[position]);
    else
      return static_cast<T>(words[position]);
  }

  /// The drop-in's name for a stream that this call was given.
  Handle stream_named(Handle handle) const {
    if (!handle && entry.is_per_thread) return kPerThreadStream;
    return handle == reinterpret_cast<Handle>(1) ? kNullStream : handle;
  }

  Handle stream() const {
    return stream_named(entry.subject == entry.kNone ? nullptr : argument<Handle>(entry.subject));
  }
};

}  // namespace rill::dropin::cuda
