// A profile's timeline, completed for drawing.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace heapmon {

// The recorded points and, where the rows tell them, three more: the start, the peak and the end. So even a run too
// short for one recorded point has a shape.
std::vector<TimelinePoint> whole_timeline(const Profile& profile);

}  // namespace heapmon
