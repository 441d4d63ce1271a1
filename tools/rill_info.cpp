// rill-info: the backends and devices that rill sees, and the one that it would choose.
#include <cstdio>
#include <cstring>
#include <rill/rill.hpp>

namespace {

void print(const rill::DeviceInfo& device) {
  std::printf("  %-8s %s, %.1f GiB, %d multiprocessors", device.id, device.name,
              static_cast<double>(device.memory) / (1 << 30), device.multiprocessors);
  if (device.compute_major > 0)
    std::printf(", compute %d.%d", device.compute_major, device.compute_minor);
  std::printf("\n           ");
  if (*device.pci_id) std::printf("PCI %s, ", device.pci_id);
  std::printf("UUID ");
  for (const uint8_t byte : device.uuid) std::printf("%02x", byte);
  std::printf("\n           capabilities:%s%s%s\n",
              device.capabilities & RILL_CAPABILITY_MODULES ? " modules" : "",
              device.capabilities & RILL_CAPABILITY_HOST_KERNELS ? " host-kernels" : "",
              device.capabilities & RILL_CAPABILITY_GRAPH_OWNERSHIP ? " graph-ownership" : "");
}

void print(const rill::BackendInfo& backend, const std::vector<rill::DeviceInfo>& devices) {
  if (backend.state == RILL_BACKEND_READY)
    std::printf("%s: ready\n", backend.name);
  else
    std::printf("%s: %s: %s\n", backend.name,
                backend.state == RILL_BACKEND_ABSENT ? "absent" : "broken", backend.reason);
  if (*backend.library)
    std::printf("  driver   %s%s%s\n", backend.version, *backend.version ? ", " : "",
                backend.library);
  for (const rill::DeviceInfo& device : devices)
    if (std::strcmp(device.backend, backend.name) == 0) print(device);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    const bool asked = std::strcmp(argv[1], "--help") == 0 || std::strcmp(argv[1], "-h") == 0;
    std::fputs(
        "usage: rill-info\nLists rill's backends and devices, and opens the one that RILL_DEVICE "
        "selects.\n",
        asked ? stdout : stderr);
    return asked ? 0 : 2;
  }
  try {
    std::printf("rill %s\n", rill_version());
    const auto devices = rill::list_devices();
    for (const rill::BackendInfo& backend : rill::list_backends()) print(backend, devices);
    std::printf("selected: %s\n", rill::Context::open().info().id);
    return 0;
  } catch (const rill::Error& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "rill-info: %s\n", error.what());
    return 1;
  }
}
