/* From V8's names for builtins and scripts to those that a programmer knows. */
#pragma once

#include "core/base/common.h"

/* "Array.prototype.sort" for ArrayPrototypeSort, to free. NULL for one that no program names. */
char *v8_builtin_name(const char *internal);
/* A script's name, with a file: URL made a path. To free. */
char *v8_script_path(const char *name);
/* "express", "@babel/core", "node", or else the script's own name. To free. */
char *v8_package_name(const char *path);
