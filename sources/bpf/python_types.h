/* What python.bpf.h and user space share. */
#pragma once

#include <linux/types.h>

struct python_config {
	__u64 unused;
};
