// A plugin whose file is deleted while it is in use.
#include "tests/program.h"

SITE(site_second_build)
