// The command's side of core/format/attachment.h: while this is open, the library records.
//
// The target can write to the shared page, so nothing in it is trusted. That is why the futex is not a pthread mutex,
// which keeps list pointers beside its word.
#pragma once

#include <linux/futex.h>

#include "core/format/attachment.h"
#include "report/support/descriptor.h"

namespace heapmon {

class AttachWindow {
 public:
  // Make it on the main thread, whose death closes it. There can be only one.
  AttachWindow();
  AttachWindow(const AttachWindow&) = delete;
  AttachWindow& operator=(const AttachWindow&) = delete;
  ~AttachWindow();

  void open(const Descriptor& shared_file, format::Attachment attachment);
  void close();
  [[nodiscard]] bool is_over() const;  // The library has detached, or was never attached.

 private:
  format::Attachment* shared_;
  robust_list_head list_{};
  robust_list entry_{};
};

}  // namespace heapmon
