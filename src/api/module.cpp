// Entry points for modules.
#include "src/work/module.hpp"

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/compile/compile.hpp"
#include "src/support/sized.hpp"

using namespace rill::core;

rill_status rill_module_load(rill_context* context, const void* image, size_t bytes,
                             rill_module** module) {
  return entry("load module", [&] {
    rill_module*& result = required(module);
    const char* start = bytes ? &required(static_cast<const char*>(image), "image") : "";
    result = &Module::load(RILL_CONTEXT(context), std::string(start, bytes));
  });
}

rill_status rill_module_load_file(rill_context* context, const char* path, rill_module** module) {
  return entry("load module", [&] {
    rill_module*& result = required(module);
    result = &Module::load_file(RILL_CONTEXT(context), &required(path, "path"));
  });
}

rill_status rill_module_create(rill_context* context, rill_module** module) {
  return entry("create module", [&] {
    rill_module*& result = required(module);
    result = &Module::create(RILL_CONTEXT(context));
  });
}

rill_status rill_module_define(rill_module* module, const char* name,
                               rill_host_kernel_function function, void* user,
                               const size_t* argument_bytes, size_t argument_count) {
  return entry("define kernel", [&] {
    if (argument_count > 0) required(argument_bytes, "list of argument sizes");
    object<Module>(module, "module")
        .define(&required(name, "name"), {&required(function, "function"), user},
                {argument_bytes, argument_bytes + argument_count});
  });
}

void rill_module_destroy(rill_module* module) {
  const rill::base::tsan::Hidden hidden;
  if (!may_destroy(module)) return;
  checker::observe([&] { checker::closing(*module); });
  static_cast<Module*>(module)->close();
}

rill_status rill_module_kernel(rill_module* module, const char* name, rill_kernel** kernel) {
  return entry("find kernel", [&] {
    required(kernel) = &object<Module>(module, "module").kernel(&required(name, "name"));
  });
}

rill_status rill_module_symbol(rill_module* module, const char* name, const char** symbol) {
  return accessor("find symbol", [&] {
    required(symbol) = object<Module>(module, "module").symbol_of(&required(name, "name"));
  });
}

rill_status rill_module_compile(rill_context* context, const char* source,
                                const rill_compile_options* options, rill_module** module) {
  return entry("compile", [&] {
    rill_module*& result = required(module);
    result = &rill::compile::compile(RILL_CONTEXT(context), source, read_options(options));
  });
}

rill_status rill_module_variable(rill_module* module, const char* name, rill_span* span) {
  return entry("find variable", [&] {
    required(span) = object<Module>(module, "module").variable(&required(name, "name"));
    checker::observe([&] { checker::found_variable(*module, *span); });
  });
}
