#include "report/render/site_cells.h"

#include <algorithm>

#include "report/render/wording.h"
#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

constexpr size_t kWidestVia = 56;
constexpr size_t kLeastVia = 32;
constexpr size_t kLeastPlace = 40;

// Nobody writes these scopes, and they would take the room of the part that people know.
bool is_inner_scope(std::string_view scope) {
  const auto has = [&](std::string_view part) { return scope.find(part) != std::string_view::npos; };
  const bool is_versioned = scope.find_first_of("0123456789") != std::string_view::npos;
  return scope.ends_with("internal") || scope.ends_with("detail") || scope == "details" || scope == "impl" ||
         (is_versioned && (has("abi_") || symbols::starts_with_any(scope, {"lts_", "debian"}) ||
                           (scope.starts_with('v') && scope.size() <= 3)));
}

std::string without_inner_scopes(std::string_view name) {
  std::string plain;
  for (size_t at = 0; (at = name.find("::")) != std::string_view::npos;) {
    plain += name.substr(0, at + 2);
    name.remove_prefix(at + 2);
    for (size_t end = 0; (end = name.find_first_of(":<>, ")) != std::string_view::npos && name[end] == ':' &&
                         is_inner_scope(name.substr(0, end));) {
      name.remove_prefix(std::min(end + 2, name.size()));
    }
  }
  return plain.append(name);
}

}  // namespace

Abbreviable where_cell(const Profile& profile, const TableRow& row) {
  return [&profile, &row](size_t name_width) { return row.is_other ? row.name : place_of(profile, row, name_width); };
}

Abbreviable via_cell(std::string_view function) {
  return [name = without_inner_scopes(function)](size_t name_width) {
    return name.empty() ? "" : "via " + symbols::abbreviated(name, name_width);
  };
}

Abbreviable type_cell(const TableRow& row) {
  return [&row](size_t name_width) { return brief_type(row.type, name_width); };
}

GridColumn where_column(size_t most_width) {
  return {.heading = "WHERE", .least_width = kLeastPlace, .most_width = most_width};
}
GridColumn hint_column() { return {.heading = "", .note_turn = 1}; }
GridColumn via_column() { return {.heading = "", .least_width = kLeastVia, .most_width = kWidestVia, .note_turn = 2}; }
GridColumn type_column(size_t most_width) {
  return {.heading = "TYPE", .least_width = 24, .most_width = most_width, .note_turn = 3};
}

std::string place_after_figures(const Abbreviable& place, std::string_view via, size_t used, size_t width) {
  constexpr size_t kWidestPlace = 140;
  constexpr size_t kIndent = 6;
  if (width == 0) width = used + kWidestPlace + 2 + kWidestVia;
  const bool has_room = used + kLeastPlace / 3 * 2 <= width;
  const size_t start = has_room ? used : std::min(kIndent, width / 2);
  const std::string where = fit_name(place, std::min(width - start, kWidestPlace));
  std::string text = has_room ? "  " + where : '\n' + std::string(start, ' ') + where;
  if (via.empty()) return text;
  const size_t left = width - std::min(width, start + text_width(where) + 2);
  const std::string brief = fit_name(via_cell(via), kWidestVia);
  if (left >= std::min(text_width(brief), kLeastVia))
    return text + "  " + fit_name(via_cell(via), std::min(left, kWidestVia));
  const size_t indent = std::min(start + 2 + kLeastVia <= width ? start + 2 : kIndent, width / 2 + start / 2);
  return text + '\n' + std::string(indent, ' ') + fit_name(via_cell(via), std::min(width - indent, kWidestVia));
}

}  // namespace heapmon
