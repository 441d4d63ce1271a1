#include "bench/vendor.hpp"

#include <dlfcn.h>

namespace bench {
namespace {

using LookUp = decltype(&dlsym);

LookUp dropin_function(const char* name) {
  return reinterpret_cast<LookUp>(dlsym(RTLD_DEFAULT, name));
}

std::optional<Vendor> load(const rill::BackendInfo& backend, LookUp look_up) {
  const std::string_view name = backend.name;
  if (!look_up || (name != "cuda" && name != "hip")) return std::nullopt;
  void* library = dlopen(backend.library, RTLD_NOW);
  Vendor vendor{};
#define RILL_FIND(ours, cuda, hip, parameters) \
  vendor.ours =                                \
      reinterpret_cast<decltype(vendor.ours)>(look_up(library, name == "cuda" ? #cuda : #hip));
  RILL_BENCH_CALLS(RILL_FIND)
  return vendor;
}

}  // namespace

std::optional<Vendor> load_vendor(const rill::BackendInfo& backend) {
  const LookUp bare = dropin_function("rill_dropin_bare_symbol");
  return load(backend, bare ? bare : dlsym);
}

std::optional<Vendor> load_dropin(const rill::BackendInfo& backend) {
  const bool has_dropin =
      std::string_view(backend.name) == "hip" && dropin_function("rill_dropin_bare_symbol");
  return has_dropin ? load(backend, dlsym) : std::nullopt;
}

void fail_raw(int code) {
  throw std::runtime_error("a raw vendor call failed with code " + std::to_string(code));
}

RawObjects::RawObjects(const Vendor& vendor, size_t stream_count, size_t event_count, bool blocking)
    : vendor(vendor), streams(stream_count), events(std::max<size_t>(event_count, 1)) {
  constexpr unsigned kNonBlocking = 1, kDisableTiming = 2;
  for (Handle& event : events) check(vendor.event_create(&event, kDisableTiming));
  for (Handle& stream : streams) {
    check(vendor.stream_create(&stream, blocking ? 0 : kNonBlocking));
    check(vendor.record(events[0], stream));
  }
  synchronize();
}

RawObjects::~RawObjects() {
  for (Handle event : events) vendor.event_destroy(event);
  for (Handle stream : streams) vendor.stream_destroy(stream);
}

void RawObjects::synchronize() const {
  for (Handle stream : streams) check(vendor.stream_synchronize(stream));
}

}  // namespace bench
