// The table of entry points against the runtimes' exports and HIP's header.
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "harness.hpp"
#include "support/catch.hpp"

using namespace dropin_test;

namespace {

using NameSet = std::set<std::string>;
using Types = std::vector<std::string>;

Types split(const std::string& text, char separator = ' ') {
  Types pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream >> std::ws, piece, separator);)
    pieces.push_back(piece);
  return pieces;
}

std::map<std::string, Types> table() {
  return {
#define RILL_ENTRY(handler, name, ...) {#name, split(#__VA_ARGS__, ',')},
#include "dropin/hip/entry_points.inc"
#undef RILL_ENTRY
  };
}

std::string read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Each name with the heading that it stands under.
std::map<std::string, std::string> untouched() {
  std::map<std::string, std::string> reasons;
  std::string heading;
  for (const std::string& line : lines_of(read(SOURCE_DIR "/untouched.txt"))) {
    if (line.starts_with('#'))
      heading = line;
    else
      for (const std::string& name : split(line)) reasons[name] = heading;
  }
  return reasons;
}

NameSet exports_of(const std::string& library) {
  const Outcome listing = test::run({"nm", "--dynamic", "--defined-only", library});
  REQUIRE(listing.status == 0);
  NameSet names;
  for (const std::string& line : lines_of(listing.out)) {
    const Types fields = split(line);
    if (fields.at(1) != "A") names.insert(fields.at(2).substr(0, fields[2].find('@')));
  }
  return names;
}

// The parameters of each function that the header declares.
std::map<std::string, Types> declarations() {
  std::map<std::string, Types> functions;
  for (const std::string& statement : split(read(part("hip_api-" + hip_version() + ".txt")), ';')) {
    const size_t close = statement.rfind(')');
    const size_t open = statement.rfind('(', close);
    if (open == std::string::npos || open == 0) continue;
    const size_t end = statement.find_last_not_of(" \n", open - 1) + 1;
    const size_t start = statement.find_last_of(" \n*", end - 1) + 1;
    const Types parameters = split(statement.substr(open + 1, close - open - 1), ',');
    functions[statement.substr(start, end - start)] =
        parameters == Types{"void"} ? Types{} : parameters;
  }
  return functions;
}

// The table's name for the way in which a parameter is passed.
std::string passed_as(const std::string& parameter) {
  if (count_of(parameter, "*")) return "Ptr";
  const std::vector<std::pair<std::string, std::string>> types = {
      {"hipStream_t", "Stream"},    {"dim3", "Dim3"},
      {"hipPitchedPtr", "Pitched"}, {"hipExtent", "Extent"},
      {"size_t", "Size"},           {"uint64_t", "Size"},
      {"hipMemLocation", "Size"},   {"long", "Size"},
      {"short", "Short"},           {"char", "Byte"},
      {"uint32_t", "Int"},          {"int", "Int"},
      {"hipDevice_t", "Int"},       {"unsigned", "Int"},
      {"hipMemcpyKind", "Int"},     {"hipStreamCaptureMode", "Int"}};
  for (const auto& [type, name] : types)
    if (count_of(" " + parameter, " " + type + " ")) return name;
  return count_of(parameter, "_t ") ? "Ptr" : "unknown: " + parameter;
}

}  // namespace

TEST_CASE("every export of the runtime is classified, once", "[exports]") {
  const auto wrapped = table();
  const auto others = untouched();
  const NameSet exported = exports_of(hip_library());
  CHECK(exported.size() > 400);
  for (const std::string& name : exported) {
    CAPTURE(name);
    CHECK(wrapped.count(name) + others.count(name) == 1);
  }
}

TEST_CASE("the drop-in exports none of HIP's names", "[parts]") {
  CHECK(exports_of(DROPIN) == NameSet{"__asan_default_options", "__gmon_start__",
                                      "rill_dropin_bare_symbol", "rill_dropin_look_for_library"});
}

TEST_CASE("the table's parameters are those of HIP's header", "[header]") {
  const auto declared = declarations();
  int compared = 0;
  for (auto [name, types] : table()) {
    // The header leaves out most _spt forms, which have the parameters of the plain ones.
    const auto found = declared.find(name.substr(0, name.rfind("_spt")));
    if (found == declared.end()) continue;
    Types expected;
    for (const std::string& parameter : found->second) expected.push_back(passed_as(parameter));
    for (std::string& type : types)
      if (type.starts_with("To") || type.starts_with("From")) type = "Ptr";
    INFO(name);
    CHECK(types == expected);
    ++compared;
  }
  CHECK(compared > 120);
}

TEST_CASE("a call that takes a stream is wrapped or known to submit nothing", "[header]") {
  const auto declared = declarations();
  int found = 0;
  for (const auto& [name, reason] : untouched()) {
    if (!declared.contains(name)) continue;
    for (const std::string& parameter : declared.at(name)) {
      if (!count_of(parameter, "hipStream_t")) continue;
      INFO(name);
      CHECK(reason == "# Take a stream, and submit nothing to it");
      ++found;
    }
  }
  CHECK(found > 0);
}
