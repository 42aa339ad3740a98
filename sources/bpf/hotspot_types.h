/* What hotspot.bpf.h and user space share. */
#pragma once

#include <linux/types.h>

struct hotspot_config {
	__u64 unused;
};
