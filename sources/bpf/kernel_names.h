/*
 * Asks the kernel about one symbol at a time. That takes microseconds, where printing all of
 * /proc/kallsyms takes it 50 ms or more. Any thread may ask, and nothing blocks.
 */
#pragma once

#include "core/base/common.h"
#include "sources/bpf/kernel_names_types.h"

struct kernel_names;

struct kernel_symbol {
	uint64_t start, end;
	char name[KERNEL_NAME_SIZE];
	const char *module; /* "[ext4]", within the same array; NULL if it is in none */
};

/* NULL without BPF, and wherever /proc/kallsyms would hide its addresses from us. */
struct kernel_names *kernel_names_open(void);
/* NULL is allowed. */
void kernel_names_close(struct kernel_names *names);
/* The symbol that holds the address now. */
bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol);
/* 0 if there is no such symbol. Before Linux 6.2 this takes milliseconds. */
uint64_t kernel_names_address(struct kernel_names *names, const char *name);
