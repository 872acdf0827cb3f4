#include "report/attach/attach_window.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>

#include "report/support/error.h"

namespace heapmon {
namespace {

format::Attachment* map_attachment(void* address, int flags, int file) {
  void* memory = mmap(address, sizeof(format::Attachment), PROT_READ | PROT_WRITE, flags, file, 0);
  if (memory == MAP_FAILED) throw system_failure("cannot map memory to share");
  return static_cast<format::Attachment*>(memory);
}

}  // namespace

AttachWindow::AttachWindow() : shared_(map_attachment(nullptr, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {
  shared_->is_over = 1;
  entry_.next = &list_.list;
  list_.list.next = &entry_;
  list_.futex_offset = reinterpret_cast<intptr_t>(&shared_->window) - reinterpret_cast<intptr_t>(&entry_);
  if (syscall(SYS_set_robust_list, &list_, sizeof list_) != 0) throw system_failure("cannot register a robust futex");
}

AttachWindow::~AttachWindow() {
  close();
  syscall(SYS_set_robust_list, nullptr, sizeof list_);
  munmap(shared_, sizeof *shared_);
}

void AttachWindow::open(const Descriptor& shared_file, format::Attachment attachment) {
  attachment.window = static_cast<uint32_t>(getpid()) | FUTEX_WAITERS;
  if (pwrite(shared_file.get(), &attachment, sizeof attachment, 0) != sizeof attachment) {
    throw system_failure("cannot pass the settings");
  }
  map_attachment(shared_, MAP_SHARED | MAP_FIXED, shared_file.get());
}

void AttachWindow::close() {
  std::atomic_ref(shared_->window) = 0;
  syscall(SYS_futex, &shared_->window, FUTEX_WAKE, 1);
}

bool AttachWindow::is_over() const { return std::atomic_ref(shared_->is_over) != 0; }

}  // namespace heapmon
