#include "report/watch/members.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>

#include "core/format/output_path.h"
#include "report/store/locks.h"
#include "report/store/read.h"
#include "report/support/proc.h"
#include "report/support/text.h"
#include "report/watch/process_end.h"

namespace heapmon {
namespace {

bool are_same_settings(Settings left, const Settings& right) {
  left.collect = right.collect;  // A child starts as its parent was at the fork.
  return std::memcmp(&left, &right, sizeof left) == 0;
}

// `way` keeps no lock of the process's alive, and neither does the descriptor that is opened through it.
void hold_profile(Member& member, int way) {
  member.profile = Descriptor(open(descriptor_path(way).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (member.profile) lock_byte(member.profile.get(), LockedByte::watched, false);
  const std::string executable = proc_folder(listed_pid(member.pid)) + "/exe";
  member.executable = Descriptor(open(executable.c_str(), O_PATH | O_CLOEXEC));
}

std::string folder_of_replaced(int way, const struct stat& file) {
  std::error_code gone;
  std::string folder = std::filesystem::read_symlink(descriptor_path(way), gone).parent_path();
  // The path may be one of another mount namespace.
  struct stat named {};
  return !gone && stat(folder.c_str(), &named) == 0 && named.st_dev == file.st_dev ? folder : "";
}

std::string name_for(const Member& member) {
  utsname system{};
  uname(&system);
  std::array<char, PATH_MAX> prefix{};
  const OutputFacts facts{member.start_folder, member.program, system.nodename, static_cast<int>(member.own_pid),
                          environ};
  expand_output(member.settings.output.data(), facts, prefix);
  return std::string(base_name(prefix.data()));
}

}  // namespace

std::string Member::profile_path() const {
  struct stat held {};
  if (!profile || fstat(profile.get(), &held) != 0 || held.st_nlink == 0) return {};
  std::error_code gone;
  std::string path = std::filesystem::read_symlink(descriptor_path(profile.get()), gone);
  // The path of a file in another mount namespace may mean another file here.
  struct stat named {};
  const bool is_there = lstat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev && named.st_ino == held.st_ino;
  return is_there && path.ends_with(kProfileSuffix) ? path : "";
}

void Member::note_user(const Rights& rights) {
  if (rights.user != geteuid()) other_user = rights;
}

void Member::look_at_user() {
  const ProcessStatus status = status_of(listed_pid(pid));
  const Privileges& now = status.privileges;
  if (status.pid == own_pid && (!other_user || other_user->user != now.users[1]))
    note_user({now.users[1], now.groups[1]});
}

const Member* Ancestry::nearest_to(pid_t pid) const {
  constexpr int kMostGenerations = 64;
  for (int generation = 0; generation < kMostGenerations; ++generation) {
    if (const auto found = members_.find(pid); found != members_.end()) return found->second.get();
    if (pid <= 1) break;
    pid = static_cast<pid_t>(status_of(listed_pid(pid)).parent_pid);
  }
  return nullptr;
}

const Member* Ancestry::sponsor_of(pid_t pid, uint64_t image_key) const {
  const auto is_kin = [image_key](const Member& member) {
    return image_key != 0 && member.image_key == image_key && member.is_vouched_for && !member.folder.empty();
  };
  for (const auto& [other, member] : members_) {
    if (is_kin(*member)) return member.get();
  }
  const auto gone = std::ranges::find_if(departed_, is_kin);
  return gone != departed_.end() ? &*gone : nearest_to(pid);
}

void Ancestry::note_departure(const Member& member) {
  constexpr size_t kMostRemembered = 32;
  if (!member.is_vouched_for || member.folder.empty()) return;
  if (departed_.size() == kMostRemembered) departed_.pop_back();
  Member& kept = departed_.emplace_front();
  kept.image_key = member.image_key;
  kept.start_folder = member.start_folder;
  kept.folder = member.folder;
  kept.settings = member.settings;
  kept.is_vouched_for = true;
}

std::shared_ptr<Member> admit(const Peer& peer, Request& request, const Member* sponsor) {
  const format::WatchRequest& content = request.content;
  auto member = std::make_shared<Member>();
  member->pid = peer.pid;
  member->own_pid = content.pid;
  member->session = content.session;
  member->image_key = content.image_key;
  member->program = text_in(content.program);
  member->start_folder = text_in(content.start_folder);
  member->settings = content.settings;
  member->process = std::move(request.files[format::kWatchProcess]);
  member->note_user(peer.rights);

  struct stat status {};
  const int way = request.files[format::kWatchProfile].get();
  if (fstat(way, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
      (!member->other_user || status.st_uid == peer.rights.user)) {
    hold_profile(*member, way);
    member->folder = parent_folder(member->profile_path());
  } else if (S_ISREG(status.st_mode) && status.st_nlink == 0 && !member->other_user) {
    // The process was quicker to finish than the watcher to hear of it, but may have left a daemon behind.
    member->folder = folder_of_replaced(way, status);
  }
  const bool needs_file = content.step == format::WatchStep::create;
  member->is_vouched_for = !member->other_user;
  if (member->is_vouched_for && !needs_file) return member;

  member->is_vouched_for = sponsor != nullptr && sponsor->is_vouched_for && !sponsor->folder.empty() &&
                           member->start_folder == sponsor->start_folder &&
                           are_same_settings(member->settings, sponsor->settings) &&
                           (needs_file || member->folder == sponsor->folder);
  if (member->is_vouched_for) member->folder = sponsor->folder;
  return member;
}

Descriptor create_profile(Member& member) {
  constexpr int kMostCopies = 1000;
  if (!member.is_vouched_for) return Descriptor(-EPERM);
  // Numbered as the library would.
  std::string stem = member.folder + "/" + name_for(member);
  const std::string pid = fmt::format(".{}", member.own_pid);
  for (int copy = 1; copy <= kMostCopies; ++copy) {
    const std::string path = fmt::format("{}{}{}", stem, copy > 1 ? fmt::format(".{}", copy) : "", kProfileSuffix);
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (file) {
      // Its owner can open it again, to make it longer.
      if (const auto& owner = member.other_user; owner && fchown(file.get(), owner->user, owner->group) != 0) errno = 0;
      hold_profile(member, file.get());
      member.has_our_file = true;
      return file;
    }
    if (errno != EEXIST) return Descriptor(-errno);
    if (copy == 1 && !stem.ends_with(pid)) {
      stem += pid;
      copy = 0;
    }
  }
  return Descriptor(-EEXIST);
}

}  // namespace heapmon
