// Which functions a call can lead to, by the code of a process's modules. A function that ends with a jump leaves no
// frame, so a call also leads to everything that its target jumps to.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "report/trace/images.h"

namespace heapmon::symbols {
struct Instruction;
}

namespace heapmon::trace {

class CallGraph {
 public:
  struct Targets {
    std::set<uint64_t> functions;  // Where each starts.
    bool may_be_others = false;    // A target on the way is computed.
  };

  CallGraph(const ProcessView& process, const Images& images);
  ~CallGraph();

  const Targets& targets_of_call(uint64_t return_address);
  // The return addresses of the calls in the function at `caller` that can lead to the one at `callee`.
  std::vector<uint64_t> calls_between(uint64_t caller, uint64_t callee);
  uint64_t function_around(uint64_t address);  // Where it starts; 0 if unknown.
  [[nodiscard]] std::vector<uint64_t> functions_named(std::string_view name) const;

 private:
  struct Module;

  Module* module_at(uint64_t address);
  void follow(const Module& module, const symbols::Instruction& transfer, Targets& targets);
  void add_function(uint64_t start, Targets& targets);

  const ProcessView& process_;
  const Images& images_;
  std::unordered_multimap<std::string_view, uint64_t> exported_;
  std::map<const Image*, std::unique_ptr<Module>> modules_;
  std::map<uint64_t, Targets> calls_;
};

}  // namespace heapmon::trace
