/* JavaScript in node, by V8's own objects. */
#pragma once

#include "sources/symbolize/runtime/class.h"

extern const struct runtime_class v8_class;
