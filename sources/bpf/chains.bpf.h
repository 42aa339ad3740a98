/*
 * Kernel chains, which all threads share. A chain is read while its thread is off the CPU, and then
 * the kernel leaves out the scheduler's own functions, as it does for /proc/PID/wchan.
 */
#pragma once

#include "sources/bpf/kernel.bpf.h"
#include "sources/bpf/offcpu_types.h"

enum {
	X86_CALL = 0xe8,
	ARM64_BL = 0x25,
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct kernel_chain);
} chains SEC(".maps");

/* The target of the direct call that a return address follows; or 0. */
static __always_inline __u64 callee_before(__u64 return_address)
{
	__u64 code = 0;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)(return_address - sizeof(code)));
#if SNAPSHOT_X86
	return (__u8)(code >> 24) == X86_CALL ? return_address + ((__s64)code >> 32) : 0;
#else
	return code >> 58 == ARM64_BL ? return_address - 4 + ((__s64)(code << 6) >> 38) * 4 : 0;
#endif
}

/* Not static, so that the verifier checks it once and not at every call. */
__noinline int chain_hash(const struct kernel_chain *chain, __u64 *id)
{
	if (!chain || !id)
		return 0;
	*id = mix(chain->depth, chain->in_iowait);
	for (__u32 i = 0; i < CHAIN_LIMIT && i < chain->depth; i++)
		*id = mix(*id, chain->addresses[i]);
	return 0;
}

/* Returns the chain's id in the map. */
static __always_inline __u64 chain_read(struct kernel_chain *chain, struct task_struct *task)
{
	const long bytes = bpf_get_task_stack(task, chain->addresses, sizeof(chain->addresses), 0);
	__u64 id = 0;

	chain->depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	chain->in_iowait = READ_BITS(task, in_iowait);
	chain_hash(chain, &id);
	if (!bpf_map_lookup_elem(&chains, &id)) {
		chain->callee = callee_before(chain->addresses[0]);
		bpf_map_update_elem(&chains, &id, chain, BPF_NOEXIST);
	}
	return id;
}
