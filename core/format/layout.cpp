#include "core/format/ledger.h"
