/* What vendors' metrics ask about the CPU. */
#pragma once

#include "core/base/common.h"

/* In Hz. NAN where there is no time stamp counter. */
double cpu_tsc_frequency(void);
/* An Arm MIDR, which later revisions match too, or an x86 "vendor-family-model[-stepping]". */
bool cpu_model_matches(const char *sysroot, const char *id);
