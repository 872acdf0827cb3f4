// Divides this process's resident size into the parts that the reports show.
#pragma once

#include "preload/inspect/survey.h"

namespace heapmon::inspect {

format::Resident measure_resident(const InspectedProcess& inspected, const Survey& survey);

}  // namespace heapmon::inspect
