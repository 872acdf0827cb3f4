// Between profiles and the bytes of their files.
#pragma once

#include <sys/mman.h>

#include <string>
#include <string_view>

#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/descriptor.h"

namespace heapmon::test {

inline Profile read_bytes(std::string_view bytes) {
  const Descriptor file(memfd_create("profile", MFD_CLOEXEC));
  (Output(file.get(), "a test file") << bytes).flush();
  return read_profile(file.get(), "test.heapmon");
}

inline std::string compact_bytes(const Profile& profile) {
  Output out;
  write_compact(profile, out);
  return out.text();
}

}  // namespace heapmon::test
