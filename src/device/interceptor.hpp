// Stands between rill and a backend's table, so that it can hold launches back. Nothing above the
// table has to know: each call that could observe a held launch first has it sent.
#pragma once

#include <rill/backend.h>

#include <initializer_list>
#include <type_traits>

namespace rill::core {

class Interceptor {
 public:
  /// False for the calls that observe no held launch and never wait for the device. A record is
  /// never held, so events can be asked about freely.
  template <auto kFunction>
  static constexpr bool sees() {
    using B = rill_backend;
    return !is_one_of<kFunction, &B::available_memory, &B::describe_pointer, &B::event_create,
                      &B::event_destroy, &B::event_query, &B::elapsed, &B::native_context,
                      &B::enter, &B::leave, &B::check_context, &B::can_access, &B::owns_stream,
                      &B::capture_info, &B::may_continue, &B::stream_id, &B::has_access,
                      &B::kernel_describe, &B::kernel_occupancy, &B::compiler, &B::compile>();
  }

  template <auto kFunction, class... Arguments>
  [[gnu::noinline]] int intercept(const rill_backend& table, void* context,
                                  Arguments... arguments) {
    using B = rill_backend;
    if constexpr (is_one_of<kFunction, &B::launch>()) {
      return launch(arguments...);
    } else {
      Effect effect = Effect::kOnItsStreams;
      if (is_one_of<kFunction, &B::event_synchronize>()) effect = Effect::kEndsWait;
      if (is_one_of<kFunction, &B::deallocate, &B::unpin, &B::record_device>())
        effect = Effect::kOnAllStreams;
      if (is_one_of<kFunction, &B::module_unload, &B::kernel_set_carveout>())
        effect = Effect::kChangesKernels;
      int code = before_call(effect, {as_handle(arguments)...});
      if (code == 0) code = (table.*kFunction)(context, arguments...);
      after_call();
      return code;
    }
  }

  /// Sends what is held for the stream.
  virtual void send(void* stream) noexcept = 0;

 protected:
  enum class Effect { kOnItsStreams, kEndsWait, kOnAllStreams, kChangesKernels };

  ~Interceptor() = default;

  virtual int launch(void* stream, const rill_launch* launch) noexcept = 0;
  /// `handles` has every stream that the call names. Returns the error of a held launch that the
  /// call would have come after, or 0. `after_call` follows either way.
  virtual int before_call(Effect effect, std::initializer_list<void*> handles) noexcept = 0;
  virtual void after_call() noexcept = 0;

 private:
  template <auto kFunction>
  using Tag = std::integral_constant<decltype(kFunction), kFunction>;

  template <auto kFunction, auto... kOthers>
  static constexpr bool is_one_of() {
    return (std::is_same_v<Tag<kFunction>, Tag<kOthers>> || ...);
  }

  template <class T>
  static void* as_handle([[maybe_unused]] T argument) {
    if constexpr (std::is_same_v<T, void*>)
      return argument;
    else
      return nullptr;
  }
};

}  // namespace rill::core
