// A converter on nlohmann-json, yaml-cpp and Protocol Buffers. Every site should be a line that has a `site` mark.
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

#include "orders.pb.h"

constexpr int kItems = 4000;
constexpr const char* kName = "an item whose name is too long for a short string";

std::string write_json() {
  nlohmann::json items;
  for (int id = 0; id < kItems; ++id) items.push_back({{"name", kName}, {"prices", {id, id * 2}}});  // site
  return items.dump();                                                                               // site
}

size_t read_json(const std::string& text) {
  const nlohmann::json items = nlohmann::json::parse(text);  // site
  const nlohmann::json copy = items;                         // site
  return copy.size();
}  // site

size_t convert_yaml(const std::string& text) {
  const YAML::Node items = YAML::Load(text);  // site
  YAML::Node stock;
  for (int id = 0; id < kItems / 10; ++id) stock[id] = kName;  // site
  return YAML::Dump(items).size() + stock.size();              // site
}

size_t convert_protobuf() {
  shop::Catalogue catalogue;
  for (int id = 0; id < kItems * 3; ++id) {
    shop::Item* item = catalogue.add_items();                          // site
    item->set_name(kName);                                             // site
    for (int price = 0; price < 10; ++price) item->add_prices(price);  // site
    (*catalogue.mutable_stock())[std::to_string(id)] = id;             // site
  }
  const std::string bytes = catalogue.SerializeAsString();  // site
  shop::Catalogue parsed;
  parsed.ParseFromString(bytes);  // site
  return parsed.items_size();
}

int main() {
  const std::string text = write_json();
  return read_json(text) + convert_yaml(text) + convert_protobuf() > 0 ? 0 : 1;
}
