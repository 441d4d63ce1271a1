// Several processes on one device: memory that they share, and memory that they compete for.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <future>
#include <map>

#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/regridding.hpp"

using namespace test;

namespace {

/// Device memory that another process can map: each allocation is a file in memory.
class Files {
 public:
  static void add_to(rill_backend& table) {
    table.allocate = [](void* context, rill_memory_kind kind, size_t bytes, void** pointer) {
      if (kind != RILL_MEMORY_DEVICE) return host_table().allocate(context, kind, bytes, pointer);
      const int file = memfd_create("device", MFD_CLOEXEC);
      if (ftruncate(file, static_cast<off_t>(bytes)) != 0) std::abort();
      *pointer = map(file);
      return 0;
    };
    table.deallocate = [](void* context, rill_memory_kind kind, void* pointer) {
      return kind == RILL_MEMORY_DEVICE ? unmap(context, pointer)
                                        : host_table().deallocate(context, kind, pointer);
    };
    table.describe_pointer = [](void* context, const void* pointer, rill_pointer_info* info) {
      const auto [file, offset] = find(pointer);
      if (!file) return host_table().describe_pointer(context, pointer, info);
      *info = {RILL_MEMORY_DEVICE, 0, file->bytes - offset};
      return 0;
    };
    table.ipc_export = [](void*, const void* pointer, uint8_t* handle, size_t* offset) {
      const auto [file, found] = find(pointer);
      *offset = found;
      std::snprintf(reinterpret_cast<char*>(handle), 64, "/proc/%d/fd/%d", getpid(), file->number);
      return 0;
    };
    table.ipc_open = [](void*, const uint8_t* handle, void** start) {
      *start = map(open(reinterpret_cast<const char*>(handle), O_RDWR | O_CLOEXEC));
      return 0;
    };
    table.ipc_close = unmap;
  }
  static size_t count() { return files().size(); }

 private:
  struct File {
    int number;
    size_t bytes;
  };
  static std::map<const char*, File>& files() {
    static auto& by_address = *new std::map<const char*, File>;
    return by_address;
  }
  static void* map(int file) {
    const size_t bytes = lseek(file, 0, SEEK_END);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    files()[static_cast<char*>(start)] = {file, bytes};
    return start;
  }
  static int unmap(void*, void* start) {
    const File file = files().extract(static_cast<char*>(start)).mapped();
    close(file.number);
    return munmap(start, file.bytes);
  }
  static std::pair<const File*, size_t> find(const void* pointer) {
    const auto* address = static_cast<const char*>(pointer);
    for (const auto& [start, file] : files())
      if (start <= address && address < start + file.bytes) return {&file, address - start};
    return {};
  }
};

rill::Context shareable() {
  if (!on("host")) return device();
  static const rill::Context context = [] {
    rill_backend table = table_of("host");
    table.name = "shareable";
    Files::add_to(table);
    rill::detail::check(rill_backend_register(&table));
    return rill::Context::open("shareable");
  }();
  return context;
}

}  // namespace

TEST_CASE("child: opens a handle", "[.]") {
  rill::IpcHandle handle{};
  std::ifstream(std::getenv("HANDLE")).read(reinterpret_cast<char*>(&handle), sizeof handle);
  const rill::Stream stream{shareable()};
  const size_t files = Files::count();
  {
    const rill::ImportedMemory<int> theirs{shareable(), handle};
    CHECK(download(stream, theirs.span()) == ramp(10, 6));
    stream.fill(theirs.span(), -1);
  }
  CHECK(Files::count() == files);
}

TEST_CASE("another process opens exactly the exported part of a buffer") {
  SKIP_IF(on("hip") && dlsym(RTLD_DEFAULT, "soft_hsa_get_stats"),
          "the software HSA layer shares no memory between processes");
  CHECK_CHILD("child: exports a handle");
}

TEST_CASE("child: exports a handle", "[.]") {
  const rill::Stream stream{shareable()};
  const rill::Buffer<int> neighbour{stream, 20}, values{stream, 20};
  stream.fill(neighbour, 0);
  stream.copy_blocking(values, ramp(20));
  const rill::IpcHandle handle = rill::export_memory(shareable(), values.subspan(5, 10));
  CHECK(handle.offset > 20);  // so the vendor's handle alone would open the neighbour
  CHECK((rill::ImportedMemory<int>(shareable(), handle).span().data() == values.data() + 5));

  const auto file =
      std::filesystem::temp_directory_path() / ("rill-handle-" + std::to_string(getpid()));
  std::ofstream(file).write(reinterpret_cast<const char*>(&handle), sizeof handle);
  CHECK_CHILD("child: opens a handle", {"HANDLE=" + file.native()});
  std::filesystem::remove(file);
  std::vector<int> expected = ramp(20);
  std::fill_n(expected.begin() + 5, 10, -1);
  CHECK(download(stream, values) == expected);
  CHECK(download(stream, neighbour) == std::vector(20, 0));

  const rill::Buffer<int> pinned{stream, 1, rill::MemoryKind::pinned};
  CHECK_FAILS(INVALID_ARGUMENT, rill::export_memory(shareable(), pinned));
  CHECK_FAILS(INVALID_ARGUMENT, rill::ImportedMemory<int>(shareable(), rill::IpcHandle{}));
  CHECK_FAILS(UNSUPPORTED, rill::export_memory(rill::Context::open("host"), values));
}

TEST_CASE("child: one of four ranks", "[.]") {
  regrid(device(), device().info().memory / 100 * 17, 30, std::stoi(std::getenv("SEED")));
  SUCCEED();
}

TEST_CASE("four ranks that each keep 17% of a GPU live can all regrid") {
  SKIP_IF(!on("cuda"), "only a GPU's memory is shared between processes");
  std::vector<std::future<Outcome>> ranks;
  for (const char* seed : {"SEED=1", "SEED=2", "SEED=3", "SEED=4"})
    ranks.push_back(std::async(std::launch::async,
                               [seed] { return run_case("child: one of four ranks", {seed}); }));
  for (auto& rank : ranks) {
    const Outcome outcome = rank.get();
    INFO(outcome.out << outcome.err);
    CHECK(outcome.status == 0);
  }
}

// The host backend's devices draw on one total, as the processes on a GPU do.
TEST_CASE("four pools that each keep 17% of the host's memory live can all regrid") {
  SKIP_IF(!on("host"), "it is about the host backend");
  SKIP_IF(dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size"), "a sanitizer touches the memory");
  CHECK_CHILD("child: four pools", {"RILL_HOST_DEVICES=4"});
}

TEST_CASE("child: four pools", "[.]") {
  std::vector<std::future<void>> ranks;
  for (const unsigned rank : {0, 1, 2, 3})
    ranks.push_back(std::async(std::launch::async, [rank] {
      const rill::Context context = rill::Context::open("host:" + std::to_string(rank));
      regrid(context, context.info().memory / 100 * 17, 30, rank);
    }));
  for (auto& rank : ranks) CHECK_NOTHROW(rank.get());
}
