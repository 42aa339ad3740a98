/*
 * libbpf searches all of the kernel's 130,000 types for each one that an object uses, and does so
 * anew for each object. This gives it a file with only those of kernel.bpf.h.
 */
#pragma once

#include <bpf/libbpf.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* For opening any object. The first call reads the kernel's types. */
const struct bpf_object_open_opts *kernel_types_options(void);
