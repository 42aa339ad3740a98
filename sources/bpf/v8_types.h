/* What v8.bpf.h and user space share. */
#pragma once

#include <linux/types.h>

struct v8_config {
	__u64 unused;
};
