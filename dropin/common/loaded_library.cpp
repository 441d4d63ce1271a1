#include "dropin/common/loaded_library.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace rill::dropin {
namespace {

#ifdef __aarch64__
constexpr unsigned kAddressTypes[] = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#else
constexpr unsigned kAddressTypes[] = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64};
#endif

template <class Visitor>
void for_each_loaded(Visitor visit) {
  const auto call = [](dl_phdr_info* info, size_t, void* visitor) {
    (*static_cast<Visitor*>(visitor))(*info);
    return 0;
  };
  dl_iterate_phdr(call, &visit);
}

}  // namespace

LoadedLibrary::LoadedLibrary(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  const auto dynamic = std::ranges::find(segments_, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == segments_.end()) return;
  const auto value_of = [&](ElfW(Sxword) tag) -> uintptr_t {
    for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
  };
  // The loader adds the base to these addresses, unless the section is read-only.
  const auto find = [&]<class T>(T*& table, ElfW(Sxword) tag) {
    const uintptr_t value = value_of(tag);
    table = reinterpret_cast<T*>(value != 0 && value < base_ ? base_ + value : value);
  };
  find(strings_, DT_STRTAB);
  find(symbols_, DT_SYMTAB);
  find(hash_, DT_HASH);
  find(gnu_hash_, DT_GNU_HASH);
  const ElfW(Rela)* table = nullptr;
  find(table, DT_RELA);
  relocations_[0] = {table, value_of(DT_RELASZ) / sizeof *table};
  find(table, DT_JMPREL);
  relocations_[1] = {table, value_of(DT_PLTRELSZ) / sizeof *table};
  if (const uintptr_t offset = value_of(DT_SONAME)) soname_ = strings_ + offset;
}

std::optional<LoadedLibrary> LoadedLibrary::find(std::string_view soname) {
  std::optional<LoadedLibrary> found;
  for_each_loaded([&](const dl_phdr_info& info) {
    if (const LoadedLibrary library(info); !found && library.soname_.starts_with(soname))
      found = library;
  });
  return found;
}

// Only the hash tables say how many symbols there are. GNU's ends with the last bucket's chain.
std::span<ElfW(Sym)> LoadedLibrary::symbols() const {
  if (!gnu_hash_) return {symbols_, hash_ ? hash_[1] : 0};
  const uint32_t first_hashed = gnu_hash_[1];
  const size_t filter_words = gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const std::span buckets(gnu_hash_ + 4 + filter_words, gnu_hash_[0]);
  uint32_t last = std::ranges::max(buckets);
  if (last < first_hashed) return {symbols_, first_hashed};
  const uint32_t* chains = buckets.data() + buckets.size();
  while ((chains[last - first_hashed] & 1) == 0) ++last;
  return {symbols_, last + 1};
}

// Visits each word that holds the address of a named symbol.
template <class Visitor>
void LoadedLibrary::for_each_reference(Visitor visit) const {
  for (const auto& table : relocations_)
    for (const ElfW(Rela) & relocation : table) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (std::ranges::count(kAddressTypes, type) > 0 && relocation.r_offset % sizeof(void*) == 0)
        visit(*reinterpret_cast<void**>(base_ + relocation.r_offset));
    }
}

bool LoadedLibrary::refers_to(const void* function) const {
  bool found = false;
  for_each_reference([&](const void* reference) { found |= reference == function; });
  return found;
}

template <class Change>
bool LoadedLibrary::while_writable(void* address, size_t bytes, Change change) const {
  const uintptr_t page_mask = ~static_cast<uintptr_t>(getpagesize() - 1);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  int protection = 0;
  bool is_sealed = false;  // made read-only after relocation, in whole pages
  for (const ElfW(Phdr) & segment : segments_) {
    const uintptr_t end = segment.p_vaddr + segment.p_memsz;
    if (offset < segment.p_vaddr || offset >= end) continue;
    if (segment.p_type == PT_GNU_RELRO) is_sealed = offset < (end & page_mask);
    if (segment.p_type == PT_LOAD)
      protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment.p_flags & PF_X ? PROT_EXEC : 0);
  }
  if (is_sealed) protection = PROT_READ;

  const uintptr_t first_page = (base_ + offset) & page_mask;
  const auto protect = [&](int wanted) {
    return (protection & PROT_WRITE) != 0 ||
           mprotect(reinterpret_cast<void*>(first_page), base_ + offset + bytes - first_page,
                    wanted) == 0;
  };
  if (!protect(protection | PROT_WRITE)) return false;
  change();
  return protect(protection);
}

bool LoadedLibrary::redirect_exports(Replacement replacement) const {
  const std::span<ElfW(Sym)> table = symbols();
  bool done = while_writable(table.data(), table.size_bytes(), [&] {
    for (ElfW(Sym) & symbol : table)
      if (is_exported_function(symbol))
        symbol.st_value = reinterpret_cast<uintptr_t>(replacement(address_of(symbol))) - base_;
  });
  if (!done) return false;

  for_each_loaded([&](const dl_phdr_info& info) {
    if (info.dlpi_addr == base_) return;
    const LoadedLibrary other(info);
    other.for_each_reference([&](void*& reference) {
      if (void* wanted = replacement(reference); wanted != reference)
        done &= other.while_writable(&reference, sizeof reference, [&] { reference = wanted; });
    });
  });
  return done;
}

}  // namespace rill::dropin
