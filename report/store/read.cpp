#include "report/store/read.h"

#include <fcntl.h>

#include "report/store/compact_reader.h"
#include "report/store/kept_names.h"
#include "report/store/load_addresses.h"
#include "report/store/mapped_layout.h"
#include "report/store/mapped_process.h"
#include "report/store/mapped_reader.h"
#include "report/support/descriptor.h"

namespace heapmon {
namespace {

Descriptor open_profile(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int opened = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (opened < 0) throw system_failure("cannot open " + path);
  return Descriptor(opened);
}

}  // namespace

Profile read_profile(const std::string& path) { return read_profile(open_profile(path).get(), path); }

Profile read_profile(int descriptor, const std::string& path) {
  const ProfileFile file(descriptor, path);
  Profile profile = file.is_compact() ? read_compact(file) : read_mapped(file);
  if (!file.is_compact()) profile.kept_names = read_kept_names(file);
  replace_load_addresses(profile);
  return profile;
}

Process read_process(const std::string& path, bool* is_compact) {
  const Descriptor descriptor = open_profile(path);
  const ProfileFile file(descriptor.get(), path);
  if (is_compact != nullptr) *is_compact = file.is_compact();
  return file.is_compact() ? read_compact_process(file) : process_of(file, MappedLayout(file).read_header());
}

}  // namespace heapmon
