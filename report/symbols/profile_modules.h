// The symbols of a profile's modules, each opened when it is first needed.
#pragma once

#include <memory>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/module_symbols.h"
#include "report/symbols/symbol_options.h"

namespace heapmon::symbols {

class ProfileModules {
 public:
  ProfileModules(const Profile& profile, const SymbolOptions& options);

  // Different modules may be asked for at once.
  ModuleSymbols& of(ModuleId module);

 private:
  const Profile& profile_;
  SearchOptions options_;
  std::vector<std::unique_ptr<ModuleSymbols>> opened_;
};

}  // namespace heapmon::symbols
