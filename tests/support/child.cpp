#include "support/child.hpp"

#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

namespace test {
namespace {

std::string read_and_close(int file) {
  std::string text(lseek(file, 0, SEEK_END), '\0');
  text.resize(pread(file, text.data(), text.size(), 0));
  close(file);
  return text;
}

}  // namespace

// Not /proc/self/exe, which is the loader if that was started by name.
std::filesystem::path this_program() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  static const auto path =
      std::filesystem::canonical(reinterpret_cast<char*>(getauxval(AT_EXECFN)));
  return path;
}

Outcome run(const std::vector<std::string>& command, const std::vector<std::string>& environment,
            int seconds) {
  std::vector<std::string> words{"timeout", "-s", "KILL", std::to_string(seconds), "env"};
  const bool is_tool = command[0].find('/') == std::string::npos;
  const auto is_setting = [](const std::string& word) { return !word.starts_with("--"); };
  const auto settings = std::ranges::find_if(environment, is_setting);
  words.insert(words.end(), environment.begin(), settings);
  std::vector<char*> for_tools;
  for (char** entry = environ; *entry; ++entry)
    if (!std::string_view(*entry).starts_with("LD_"))
      for_tools.push_back(*entry);
    else if (!is_tool)
      words.emplace_back(*entry);
  for_tools.push_back(nullptr);
  words.insert(words.end(), settings, environment.end());
  if (const char* loader = std::getenv("RILL_TEST_LOADER"); loader && *loader && !is_tool) {
    for (std::string& word : words)
      if (word.starts_with("LD_LIBRARY_PATH="))
        word += ":" + std::filesystem::path(loader).parent_path().string();
    words.emplace_back(loader);
  }
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  pid_t child = 0;
  int status = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), for_tools.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0 || waitpid(child, &status, 0) != child)
    throw std::runtime_error("cannot run " + command[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_and_close(out),
          read_and_close(err)};
}

Outcome run_case(const std::string& name, const std::vector<std::string>& environment) {
  return run({this_program(), name}, environment);
}

}  // namespace test
