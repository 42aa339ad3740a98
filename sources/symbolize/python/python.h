/* CPython 3.9 to 3.15. */
#pragma once

#include "sources/symbolize/runtime/class.h"

extern const struct runtime_class python_class;
