/* A question about a kernel symbol, and its answer. For BPF and user space. */
#pragma once

#include <linux/types.h>

/* KSYM_NAME_LEN, and room for an offset, a size and a module's name. */
#define KERNEL_NAME_SIZE (512 + 128)

struct address_query {
	__u64 address; /* 0 asks for the address of the text */
	char text[KERNEL_NAME_SIZE];
};
