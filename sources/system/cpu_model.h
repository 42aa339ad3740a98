/* What vendors' metrics ask about the CPU. */
#pragma once

#include "core/base/common.h"

/* In Hz. NAN where there is no time stamp counter. */
double cpu_tsc_frequency(void);
/*
 * The id is as in perf's mapfile.csv: an Arm MIDR, which later revisions match too, or a pattern
 * for an x86 "vendor-family-model" with or without "-stepping".
 */
bool cpu_model_matches(const char *sysroot, const char *id);
