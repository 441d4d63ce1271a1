// Redirects a loaded library's functions by changing what the dynamic loader knows of them.
//
// Every public route to a function ends in the library's table of dynamic symbols: a linked call,
// dlsym and dlvsym on any handle, RTLD_NEXT and RTLD_DEEPBIND. Changing that table in memory covers
// them all with one address, and leaves other interposers in front, where they expect to be.
#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

namespace rill::dropin {

/// None of this allocates. Use it only where no other thread can load a library.
class LoadedLibrary {
 public:
  /// The first whose soname starts so.
  static std::optional<LoadedLibrary> find(std::string_view soname);

  const char* path() const { return path_; }

  /// Calls `visit(name, function)` for each function that the library exports.
  template <class Visitor>
  void for_each_export(Visitor visit) const {
    for (const ElfW(Sym) & symbol : symbols())
      if (is_exported_function(symbol)) visit(strings_ + symbol.st_name, address_of(symbol));
  }

  /// Whether the loader has bound one of the library's references to `function`.
  bool refers_to(const void* function) const;

  /// Returns what is to stand in for a function, which may be the function itself.
  using Replacement = void* (*)(void* function);

  /// Redirects later look-ups of the library's functions, and the references to them that other
  /// libraries have already. False if the system refused a change; some may have been made.
  bool redirect_exports(Replacement replacement) const;

 private:
  explicit LoadedLibrary(const dl_phdr_info& info);

  static bool is_exported_function(const ElfW(Sym) & symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
  }
  void* address_of(const ElfW(Sym) & symbol) const {
    return reinterpret_cast<void*>(base_ + symbol.st_value);
  }
  std::span<ElfW(Sym)> symbols() const;
  template <class Visitor>
  void for_each_reference(Visitor visit) const;
  template <class Change>
  bool while_writable(void* address, size_t bytes, Change change) const;

  const char* path_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
  std::string_view soname_;
  const char* strings_ = nullptr;
  ElfW(Sym) * symbols_ = nullptr;
  const uint32_t* hash_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  std::span<const ElfW(Rela)> relocations_[2];  // those of data, and those of calls
};

}  // namespace rill::dropin
