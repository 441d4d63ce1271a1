// Lets an emulated program, such as rill-run, start another aarch64 program. The kernel would
// refuse that, unless qemu were registered with it for the whole machine.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

static int is_for_aarch64(const char* path) {
  Elf64_Ehdr header = {0};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const int is_read = read(file, &header, sizeof header) == sizeof header;
  close(file);
  return is_read && header.e_machine == EM_AARCH64 && access(path, X_OK) == 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int execvp(const char* path, char* const* words) {
  if (!is_for_aarch64(path)) return execvpe(path, words, environ);
  int count = 0;
  while (words[count]) ++count;
  char* with_qemu[count + 2];
  with_qemu[0] = "qemu-aarch64-static";
  for (int index = 0; index <= count; ++index) with_qemu[index + 1] = words[index];
  return execvpe(with_qemu[0], with_qemu, environ);
}
