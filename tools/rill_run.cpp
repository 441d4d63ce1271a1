// Starts a program with the drop-in for this machine's GPUs. It becomes that program, so the
// process, its signals and its exit status are the program's own.
#include <dlfcn.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <vector>

#include "base/settings.hpp"

namespace {

namespace fs = std::filesystem;

constexpr const char* kUsage = R"(usage: rill-run [options] PROGRAM [ARGUMENTS]
Runs PROGRAM and its child processes with rill's drop-in. On NVIDIA's GPUs that sends short kernels
as graphs, and on AMD's it speeds up stream calls. With no GPU it changes nothing.

  --check            find races between streams, in place of making the program faster
  --report           at exit, say what the drop-in did, and what kept it from doing more
  --dropin=cuda|hip  load this drop-in, even if this machine has no such GPU
  --help, --version
)";

// The statuses of a shell.
constexpr int kBadUsage = 2;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

struct Failure {
  std::string message;
  int status;
};

std::vector<std::string> vendors_present() {
  std::vector<std::string> vendors;
  if (dlopen("libcuda.so.1", RTLD_LAZY)) vendors.emplace_back("cuda");
  if (access("/dev/kfd", F_OK) == 0) vendors.emplace_back("hip");
  return vendors;
}

fs::path find_dropin(const std::string& vendor) {
  const std::string name = "librill_" + vendor + "_dropin.so.0";
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* relative : {RILL_INSTALLED_LIBRARIES, RILL_BUILT_LIBRARIES})
    if (fs::exists(folder / relative / name)) return (folder / relative / name).lexically_normal();
  throw Failure{name + " is not in " +
                    (folder / RILL_INSTALLED_LIBRARIES).lexically_normal().string() +
                    "; install rill again",
                kCannotRun};
}

/// Adds an item to the end of a list that colons separate, unless it is there.
void append(const char* variable, const std::string& item) {
  const char* old = std::getenv(variable);
  const std::string list = old ? old : "";
  if ((":" + list + ":").find(":" + item + ":") != std::string::npos) return;
  setenv(variable, (list.empty() ? item : list + ":" + item).c_str(), 1);
}

// The loader splits LD_PRELOAD at spaces and colons, and LD_LIBRARY_PATH at colons and semicolons.
void preload(const fs::path& library) {
  if (library.string().find_first_of(" :") == std::string::npos)
    return append("LD_PRELOAD", library);
  if (library.string().find_first_of(":;") != std::string::npos)
    throw Failure{"the loader cannot preload " + library.string() +
                      "; install rill in a folder whose path has no colon or semicolon",
                  kCannotRun};
  append("LD_LIBRARY_PATH", library.parent_path());
  append("LD_PRELOAD", library.filename());
}

int run(int count, char** words) {
  static const option options[] = {
      {"check", no_argument, nullptr, 'c'},        {"report", no_argument, nullptr, 'r'},
      {"dropin", required_argument, nullptr, 'd'}, {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},      {}};
  bool reports = false, checks = false;
  std::vector<std::string> vendors;
  for (int letter = 0; (letter = getopt_long(count, words, "+h", options, nullptr)) != -1;) {
    switch (letter) {
      case 'c': checks = true; break;
      case 'r': reports = true; break;
      case 'd':
        vendors = {rill::base::lowered(rill::base::trimmed(optarg))};
        if (vendors[0] == "cuda" || vendors[0] == "hip") break;
        throw Failure{"--dropin is '" + std::string(optarg) + "' but must be cuda or hip",
                      kBadUsage};
      case 'h': std::fputs(kUsage, stdout); return 0;
      case 'v': std::puts("rill-run " RILL_VERSION); return 0;
      default: throw Failure{"see rill-run --help", kBadUsage};
    }
  }
  if (optind == count) throw Failure{"no program is named; see rill-run --help", kBadUsage};

  if (vendors.empty()) vendors = vendors_present();
  if (checks && rill::base::lowered(rill::base::setting("RILL_CHECK")) != "abort")
    setenv("RILL_CHECK", "1", 1);
  if (checks && std::ranges::count(vendors, "cuda") > 0)
    unsetenv("RILL_DROPIN");  // which a job script may have set to `off`
  else if (checks)
    std::fputs("rill-run: without an NVIDIA GPU, only calls that go through rill are checked\n",
               stderr);
  for (const std::string& vendor : vendors) preload(find_dropin(vendor));
  if (!vendors.empty()) {
    // For a program that has its own __asan_default_options, which hides the drop-in's.
    append("ASAN_OPTIONS", "verify_asan_link_order=0");
    if (reports) setenv("RILL_DROPIN_REPORT", "1", 1);
  } else if (reports) {
    std::fputs("rill-run: this machine has no GPU driver, so nothing is changed\n", stderr);
  }

  execvp(words[optind], words + optind);
  const int error = errno;
  throw Failure{"cannot run '" + std::string(words[optind]) + "': " + std::strerror(error),
                error == ENOENT ? kNotFound : kCannotRun};
}

}  // namespace

int main(int count, char** words) {
  try {
    return run(count, words);
  } catch (const Failure& failure) {
    std::fprintf(stderr, "rill-run: %s\n", failure.message.c_str());
    return failure.status;
  } catch (const fs::filesystem_error& error) {
    std::fprintf(stderr, "rill-run: %s\n", error.what());
    return kCannotRun;
  }
}
