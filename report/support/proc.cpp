#include "report/support/proc.h"

#include <cerrno>
#include <fstream>
#include <sstream>

namespace heapmon {

std::string proc_folder(int64_t id) { return "/proc/" + std::to_string(id); }

std::string descriptor_path(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

ProcessStatus status_of(int64_t id) {
  return read_process_status((proc_folder(id) + "/status").c_str()).value_or(ProcessStatus{});
}

std::string thread_name(int64_t id) { return read_thread_name(proc_folder(id) + "/task/" + std::to_string(id)).data(); }

std::vector<Mapping> parse_maps(const std::string& text) {
  std::vector<Mapping> mappings;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    Mapping mapping{MapsLine::parse(line), {}};
    mapping.path = unescaped_path(std::string(mapping.name));
    mapping.name = {};
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

std::vector<Mapping> read_maps(int64_t id) {
  errno = 0;
  const std::ifstream file(proc_folder(id) + "/maps");
  std::ostringstream text;
  if (file) text << file.rdbuf();
  return parse_maps(text.str());
}

std::string unescaped_path(std::string path) {
  constexpr std::string_view kNewline = "\\012";
  for (size_t at = 0; (at = path.find(kNewline, at)) != std::string::npos;) path.replace(at, kNewline.size(), 1, '\n');
  return path;
}

}  // namespace heapmon
