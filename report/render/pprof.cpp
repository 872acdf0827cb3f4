#include "report/render/pprof.h"

#include <algorithm>
#include <array>
#include <map>
#include <protozero/pbf_builder.hpp>
#include <span>

#include "report/analysis/grouping.h"
#include "report/analysis/stack_cursor.h"
#include "report/render/gzip.h"
#include "report/render/remarks.h"
#include "report/render/wording.h"

namespace heapmon {
namespace {

// The field numbers of pprof's profile.proto.
enum class ProfileField : protozero::pbf_tag_type {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  time_nanos = 9,
  period_type = 11,
  period = 12,
  comment = 13,
  default_sample_type = 14,
};
enum class ValueTypeField : protozero::pbf_tag_type { type = 1, unit };
enum class SampleField : protozero::pbf_tag_type { location_id = 1, value, label };
enum class LabelField : protozero::pbf_tag_type { key = 1, str };
enum class MappingField : protozero::pbf_tag_type {
  id = 1,
  memory_start,
  memory_limit,
  file_offset,
  filename,
  build_id,
  has_functions,
  has_filenames,
  has_line_numbers,
  has_inline_frames,
};
enum class LocationField : protozero::pbf_tag_type { id = 1, mapping_id, address, line };
enum class LineField : protozero::pbf_tag_type { function_id = 1, line };
enum class FunctionField : protozero::pbf_tag_type { id = 1, name, system_name, filename, start_line };

constexpr size_t kLongestSiteLabel = 200;

struct SampleType {
  std::string_view name, unit;
  int64_t Figures::*figure;
};

// The last is written only when asked for, since pprof merges and compares only profiles with equal types.
constexpr std::array kSampleTypes{
    SampleType{"alloc_objects", "count", &Figures::allocations},
    SampleType{"alloc_space", "bytes", &Figures::total_bytes},
    SampleType{"inuse_objects", "count", &Figures::live_allocations},
    SampleType{"inuse_space", "bytes", &Figures::live_bytes},
    SampleType{"peak_space", "bytes", &Figures::bytes_at_peak},
};

std::string_view default_type(SortKey sort) {
  if (sort == SortKey::allocations) return "alloc_objects";
  if (sort == SortKey::peak) return "peak_space";
  return sort == SortKey::total ? "alloc_space" : "inuse_space";
}

// A message is a plain run of fields, so the profile is sent on in pieces. Locations have their addresses' ids, and
// mappings their modules'.
class PprofWriter {
 public:
  PprofWriter(const Report& report, const Table& stacks, Output& out)
      : report_(report),
        profile_(report.profile),
        stacks_(stacks),
        types_(kSampleTypes.data(), kSampleTypes.size() - (stacks.view.sort == SortKey::peak ? 0 : 1)),
        gzip_(out),
        is_address_used_(profile_.addresses.size()),
        site_labels_(report.sites.all.size()) {}

  void write() {
    write_heading();
    for (const TableRow& row : stacks_.rows) write_sample(row);
    write_mappings();
    for (AddressId id = 1; id < profile_.addresses.size(); ++id) {
      if (is_address_used_[id]) write_location(id);
    }
    for (const auto& [name, id] : stand_ins_) write_stand_in(name, id);
    for (const auto& [key, id] : functions_) write_function(key, id);
    for (StringId id = 0; id < strings_.size(); ++id) {
      top_.add_string(ProfileField::string_table, strings_[id].data(), strings_[id].size());
      send_if_full();
    }
    gzip_.write(pending_);
    gzip_.finish();
  }

 private:
  using FunctionKey = std::array<uint32_t, 4>;  // Name, system name, file and first line.

  void send_if_full() {
    constexpr size_t kPieceBytes = size_t{64} << 10;
    if (pending_.size() < kPieceBytes) return;
    gzip_.write(pending_);
    pending_.clear();
  }

  StringId copied(StringId in_profile) { return strings_.intern(profile_.strings[in_profile]); }

  void write_value_type(ProfileField field, std::string_view type, std::string_view unit) {
    protozero::pbf_builder<ValueTypeField> message(top_, field);
    message.add_int64(ValueTypeField::type, strings_.intern(type));
    message.add_int64(ValueTypeField::unit, strings_.intern(unit));
  }

  void write_heading() {
    for (const SampleType& type : types_) write_value_type(ProfileField::sample_type, type.name, type.unit);
    top_.add_int64(ProfileField::default_sample_type, strings_.intern(default_type(stacks_.view.sort)));
    write_value_type(ProfileField::period_type, "space", "bytes");
    top_.add_uint64(ProfileField::period, std::max<uint64_t>(stacks_.summary.sample_bytes, 1));
    // As in Go's heap profiles, the time is the moment that the figures describe, and there is no duration.
    uint64_t latest_ns = 0;
    for (const Process& process : profile_.processes) {
      latest_ns = std::max(latest_ns, process.start_realtime_ns + process.end_ms * 1'000'000);
    }
    top_.add_uint64(ProfileField::time_nanos, latest_ns);
    for (const std::string& line : remarks(report_, stacks_))
      top_.add_int64(ProfileField::comment, strings_.intern(line));
  }

  // A location for a sample that has no stack.
  uint64_t stand_in(std::string_view name) {
    return stand_ins_.try_emplace(name, profile_.addresses.size() + stand_ins_.size()).first->second;
  }

  void write_sample(const TableRow& row) {
    send_if_full();
    protozero::pbf_builder<SampleField> sample(top_, ProfileField::sample);
    {
      protozero::packed_field_uint64 locations(sample, static_cast<protozero::pbf_tag_type>(SampleField::location_id));
      if (row.node == 0) locations.add_element(stand_in(row.is_other ? kOtherName : "(no stack)"));
      for (NodeId node = row.node; node != 0; node = profile_.nodes[node].parent) {
        locations.add_element(profile_.nodes[node].address);
        is_address_used_[profile_.nodes[node].address] = true;
      }
    }
    {
      protozero::packed_field_int64 values(sample, static_cast<protozero::pbf_tag_type>(SampleField::value));
      for (const SampleType& type : types_) values.add_element(row.figures.*type.figure);
    }
    if (row.node == 0) return;
    StringId& text = site_labels_[report_.sites.of_node[row.node]];
    if (text == 0) text = strings_.intern(place_of(profile_, report_.sites.of(row.node), kLongestSiteLabel));
    const auto add_label = [&sample](StringId key, StringId value) {
      protozero::pbf_builder<LabelField> label(sample, SampleField::label);
      label.add_int64(LabelField::key, key);
      label.add_int64(LabelField::str, value);
    };
    add_label(site_key_, text);
    if (const StringId via = report_.sites.via_of_node[row.node]) {
      add_label(strings_.intern("via"), strings_.intern(profile_.strings[via]));
    }
  }

  void write_mappings() {
    std::vector<bool> is_used(profile_.modules.size());
    for (AddressId id = 1; id < profile_.addresses.size(); ++id) {
      if (is_address_used_[id]) is_used[profile_.addresses[id].module] = true;
    }
    for (const bool programs : {true, false}) {  // The first mapping is taken for the program.
      for (ModuleId id = 1; id < profile_.modules.size(); ++id) {
        if (profile_.modules[id].is_program == programs && (programs || is_used[id])) write_mapping(id);
      }
    }
  }

  void write_mapping(ModuleId id) {
    const Module& module = profile_.modules[id];
    protozero::pbf_builder<MappingField> mapping(top_, ProfileField::mapping);
    mapping.add_uint64(MappingField::id, id);
    mapping.add_uint64(MappingField::memory_start, module.start);
    mapping.add_uint64(MappingField::memory_limit, module.end);
    mapping.add_int64(MappingField::filename, copied(module.path));
    mapping.add_int64(MappingField::build_id, copied(module.build_id));
    // Even without symbols: pprof would otherwise name a stripped module's frames after the nearest exported function.
    mapping.add_bool(MappingField::has_functions, true);
    for (const MappingField field :
         {MappingField::has_filenames, MappingField::has_line_numbers, MappingField::has_inline_frames}) {
      mapping.add_bool(field, module.symbols == Symbols::lines);
    }
  }

  void write_line(protozero::pbf_builder<LocationField>& location, std::string_view name, const Frame& frame) {
    const FunctionKey key{strings_.intern(name), copied(frame.linkage_name), copied(frame.file), frame.function_line};
    protozero::pbf_builder<LineField> line(location, LocationField::line);
    line.add_uint64(LineField::function_id, functions_.try_emplace(key, functions_.size() + 1).first->second);
    line.add_int64(LineField::line, frame.line);
  }

  void write_location(AddressId id) {
    send_if_full();
    const Address& address = profile_.addresses[id];
    protozero::pbf_builder<LocationField> location(top_, ProfileField::location);
    location.add_uint64(LocationField::id, id);
    if (address.mark == Mark::none) {
      location.add_uint64(LocationField::mapping_id, address.module);
      location.add_uint64(LocationField::address, profile_.modules[address.module].load_bias + address.offset - 1);
    }
    if (address.frame_count == 0) write_line(location, function_name(profile_, address, nullptr), {});
    for (const Frame& frame : profile_.frames_of(address)) {
      write_line(location, function_name(profile_, address, &frame), frame);
    }
  }

  void write_stand_in(std::string_view name, uint64_t id) {
    protozero::pbf_builder<LocationField> location(top_, ProfileField::location);
    location.add_uint64(LocationField::id, id);
    write_line(location, name, {});
  }

  void write_function(const FunctionKey& key, uint64_t id) {
    send_if_full();
    protozero::pbf_builder<FunctionField> function(top_, ProfileField::function);
    const auto [name, system_name, file, first_line] = key;
    function.add_uint64(FunctionField::id, id);
    function.add_int64(FunctionField::name, name);
    function.add_int64(FunctionField::system_name, system_name);
    function.add_int64(FunctionField::filename, file);
    function.add_int64(FunctionField::start_line, first_line);
  }

  const Report& report_;
  const Profile& profile_;
  const Table& stacks_;
  std::span<const SampleType> types_;
  GzipWriter gzip_;
  std::string pending_;
  protozero::pbf_builder<ProfileField> top_{pending_};
  StringPool strings_;
  StringId site_key_ = strings_.intern("site");
  std::vector<bool> is_address_used_;
  std::vector<StringId> site_labels_;
  std::map<std::string_view, uint64_t> stand_ins_;
  std::map<FunctionKey, uint64_t> functions_;
};

}  // namespace

void write_pprof(const Report& report, const Table& stacks, Output& out) { PprofWriter(report, stacks, out).write(); }

void render_pprof(const Report& report, Output& out) {
  View view = report.view;
  view.by = GroupBy::stack;
  write_pprof(report, make_table(report, view), out);
}

}  // namespace heapmon
