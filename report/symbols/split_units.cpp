#include "report/symbols/split_units.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "report/support/descriptor.h"
#include "report/support/proc.h"
#include "report/symbols/split_files.h"
#include "report/symbols/split_search.h"

namespace heapmon::symbols {
namespace {

// What a skeleton refers to in its binary.
constexpr std::array<std::string_view, 6> kSkeletonsSections{".debug_addr", ".debug_line",   ".debug_line_str",
                                                             ".debug_str",  ".debug_ranges", ".debug_rnglists"};

struct UnitHeader {
  explicit UnitHeader(const Die& unit) {
    dwarf_cu_info(unit.raw()->cu, &version, nullptr, nullptr, nullptr, &id, nullptr, &offset_size);
  }

  Dwarf_Half version = 0;
  uint64_t id = 0;
  uint8_t offset_size = 4;
};

std::string_view split_file_name(const Die& unit) {
  const std::string_view standard = unit.text(DW_AT_dwo_name);
  return standard.empty() ? unit.text(DW_AT_GNU_dwo_name) : standard;
}

// A unit of one entry, and the abbreviation that describes it.
class SkeletonWriter {
 public:
  explicit SkeletonWriter(const Die& original) : original_(original), header_(original) {
    const uint8_t tag = header_.version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit;
    abbreviation_ = {kCode, tag, DW_CHILDREN_no};
  }

  std::vector<ImageSection> write(const std::string& split_path) && {
    add_text(header_.version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, split_path);
    add_text(DW_AT_comp_dir, original_.text(DW_AT_comp_dir));
    if (header_.version < 5) add(DW_AT_GNU_dwo_id, DW_FORM_data8, header_.id);
    if (Dwarf_Addr base = 0; dwarf_lowpc(original_.raw(), &base) == 0) add(DW_AT_low_pc, DW_FORM_addr, base);
    for (const unsigned name :
         {DW_AT_stmt_list, DW_AT_addr_base, DW_AT_rnglists_base, DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base}) {
      if (const auto offset = original_.number(name)) add(name, DW_FORM_sec_offset, static_cast<uint32_t>(*offset));
    }
    abbreviation_.resize(abbreviation_.size() + 3);  // Zeros end the attributes, and then the table.
    return {{".debug_info", unit()}, {".debug_abbrev", abbreviation_}};
  }

 private:
  static constexpr uint8_t kCode = 1, kAddressSize = sizeof(Dwarf_Addr);

  void declare(unsigned name, uint8_t form) {
    for (; name >= 0x80; name >>= 7) abbreviation_.push_back(name | 0x80);
    abbreviation_.push_back(name);
    abbreviation_.push_back(form);
  }

  template <typename T>
  void add(unsigned name, uint8_t form, T value) {
    declare(name, form);
    append_value(entry_, value);
  }

  void add_text(unsigned name, std::string_view text) {
    declare(name, DW_FORM_string);
    entry_.insert(entry_.end(), text.begin(), text.end());
    entry_.push_back(0);
  }

  [[nodiscard]] Bytes unit() const {
    constexpr uint32_t kFirstAbbreviation = 0;
    Bytes bytes(sizeof(uint32_t));
    append_value(bytes, header_.version);
    if (header_.version >= 5) append_value(bytes, std::array<uint8_t, 2>{DW_UT_skeleton, kAddressSize});
    append_value(bytes, kFirstAbbreviation);
    header_.version >= 5 ? append_value(bytes, header_.id) : append_value(bytes, kAddressSize);
    bytes.insert(bytes.end(), entry_.begin(), entry_.end());
    const auto length = static_cast<uint32_t>(bytes.size() - sizeof(uint32_t));
    std::memcpy(bytes.data(), &length, sizeof length);
    return bytes;
  }

  const Die& original_;
  UnitHeader header_;
  Bytes abbreviation_, entry_{kCode};
};

}  // namespace

struct SplitUnits::Link {
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { dwarf_end(dwarf); }

  std::optional<ElfFile> skeleton;
  Dwarf* dwarf = nullptr;
};

bool is_skeleton(const Die& unit) { return !split_file_name(unit).empty(); }

SplitUnits::SplitUnits(const ElfFile& file, const ModuleSearch& search) : file_(file), search_(search) {}
SplitUnits::~SplitUnits() = default;

// libdw takes the file only if it has a unit with the skeleton's id.
std::optional<SplitUnits::Unit> SplitUnits::link_to_file(const Die& skeleton, const std::string& path) {
  std::vector<ImageSection> sections = SkeletonWriter(skeleton).write(path);
  // The binary's sections are large, so the image has a byte in the place of each, and libelf is pointed at them.
  for (const std::string_view name : kSkeletonsSections) sections.push_back({std::string(name), Bytes(1)});
  auto link = std::make_unique<Link>();
  link->skeleton = ElfFile::from_bytes(make_elf_image(sections));
  if (!link->skeleton) return std::nullopt;
  for (const std::string_view name : kSkeletonsSections) link->skeleton->replace_contents(name, file_.contents(name));

  link->dwarf = dwarf_begin_elf(link->skeleton->elf(), DWARF_C_READ, nullptr);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die top{}, split{};
  if (dwarf_get_units(link->dwarf, nullptr, &unit, nullptr, nullptr, &top, &split) != 0 || split.addr == nullptr) {
    return std::nullopt;
  }
  links_.push_back(std::move(link));
  return Unit{Die(top), Die(split)};
}

std::optional<SplitUnits::Unit> SplitUnits::link_to_sections(const Die& skeleton,
                                                             const std::vector<ImageSection>& sections) {
  if (sections.empty()) return std::nullopt;
  const Bytes image = make_elf_image(sections);
  // To pass this limit raises SIGXFSZ, even for a file in memory.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && image.size() > limit.rlim_cur) return std::nullopt;
  const Descriptor file(memfd_create("split-unit", MFD_CLOEXEC));
  if (!file || write(file.get(), image.data(), image.size()) != static_cast<ssize_t>(image.size())) return std::nullopt;
  return link_to_file(skeleton, descriptor_path(file.get()));
}

std::optional<SplitUnits::Unit> SplitUnits::find(const Die& skeleton) {
  if (!packages_) packages_ = find_packages(file_, search_);
  const UnitHeader header(skeleton);
  std::optional<Unit> unit;
  for (const ElfFile& package : *packages_) {
    unit = link_to_sections(skeleton, split_sections_in_package(package, header.id, header.offset_size));
    if (unit) return unit;
  }
  const auto has_unit = [&](const ElfFile& file) {
    unit = link_to_sections(skeleton, split_sections_of(file));
    // A plain file needs no copy, which cannot be made without /proc.
    if (!unit) unit = link_to_file(skeleton, file.path());
    return unit.has_value();
  };
  find_split_file(split_file_name(skeleton), skeleton.text(DW_AT_comp_dir), file_, search_, has_unit);
  return unit;
}

}  // namespace heapmon::symbols
