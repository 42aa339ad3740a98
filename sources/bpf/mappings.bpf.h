/* Looks up an address among a process's mappings. */
#pragma once

#include "sources/bpf/kernel.bpf.h"

#include <linux/magic.h>

/* From the kernel's include/linux/maple_tree.h. A node holds its parent, pivots, then slots. */
enum {
	MAPLE_NODE_SIZE = 256,
	MAPLE_TYPE_SHIFT = 3,
	MAPLE_TYPE_MASK = 0xf,
	MAPLE_LEAF = 1,
	MAPLE_BRANCH_WITH_GAPS = 3,
	MAPLE_PIVOTS = 15,
	MAPLE_PIVOTS_WITH_GAPS = 9,
	MAPLE_HEIGHT_LIMIT = 7,
};

enum {
	LOWEST_MAPPING = 4096
};

#define NEVER_MAPPED 0xffff800000000000ULL /* in the kernel's half */

enum memory_flag {
	MEMORY_IS_EXECUTABLE = 1,
	MEMORY_IS_LOCAL = 2, /* anonymous, or a private copy of a file on a local disk */
	MEMORY_IS_UNREADABLE = 4,
	MEMORY_IS_DATA = 8, /* writable and private, so not a device's */
	MEMORY_UNKNOWN = MEMORY_IS_EXECUTABLE,
};

/*
 * bpf_find_vma serves only one look-up while interrupts are off, so this walks the process's maple
 * tree itself. It takes no lock, and whatever does not add up counts as code in a file.
 */
struct mappings {
	__u64 root, limit;
	__u64 start, end; /* the mapping that was found last */
	__u32 flags;
	__u64 node[MAPLE_NODE_SIZE / sizeof(__u64)];
};

static __always_inline void mappings_init(struct mappings *mappings, struct task_struct *task)
{
	mappings->root = (__u64)BPF_CORE_READ(task, mm, mm_mt.ma_root);
	mappings->limit = BPF_CORE_READ(task, mm, task_size);
	mappings->start = mappings->end = 0;
}

enum {
	MODE_TYPE_MASK = 0170000,
	MODE_REGULAR = 0100000,
	ZFS_SUPER_MAGIC = 0x2fc12fc1,
};

/* A program's variables are in a mapping of its file. No server or user can stall these types. */
static __always_inline bool is_on_local_disk(struct file *file)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);

	/* /dev is a tmpfs. */
	if ((BPF_CORE_READ(inode, i_mode) & MODE_TYPE_MASK) != MODE_REGULAR)
		return false;
	switch ((__u32)BPF_CORE_READ(inode, i_sb, s_magic)) {
	case BTRFS_SUPER_MAGIC:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case RAMFS_MAGIC:
	case SQUASHFS_MAGIC:
	case XFS_SUPER_MAGIC:
	case ZFS_SUPER_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
	case TMPFS_MAGIC:
		return true;
	default:
		return false;
	}
}

static __always_inline __u32 cache_mapping(struct mappings *mappings,
					   struct vm_area_struct *mapping, __u64 address)
{
	const __u64 flags = BPF_CORE_READ(mapping, vm_flags);
	const bool is_data = (flags & (VM_WRITE | VM_SHARED)) == VM_WRITE;
	struct file *file = BPF_CORE_READ(mapping, vm_file);

	mappings->start = BPF_CORE_READ(mapping, vm_start);
	mappings->end = BPF_CORE_READ(mapping, vm_end);
	mappings->flags = (flags & VM_EXEC ? MEMORY_IS_EXECUTABLE : 0) |
			  (flags & VM_READ ? 0 : MEMORY_IS_UNREADABLE) |
			  (is_data ? MEMORY_IS_DATA : 0) |
			  (!file || (is_data && is_on_local_disk(file)) ? MEMORY_IS_LOCAL : 0);
	return address >= mappings->start && address < mappings->end ? mappings->flags
								     : MEMORY_UNKNOWN;
}

/* 0 if nothing is mapped there. Not static, so that the verifier checks it once. */
__noinline __u32 flags_at(struct mappings *mappings, __u64 address)
{
	if (!mappings || address < LOWEST_MAPPING || address >= mappings->limit)
		return 0;
	if (address >= mappings->start && address < mappings->end)
		return mappings->flags;
	__u64 entry = mappings->root;

	for (int level = 0; level < MAPLE_HEIGHT_LIMIT; level++) {
		const __u64 type = entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
		const int pivots =
			type == MAPLE_BRANCH_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
		const __u64 *pivot = mappings->node + 1;
		int slot = 0;

		if (bpf_probe_read_kernel(mappings->node, MAPLE_NODE_SIZE,
					  (void *)(entry & -(__u64)MAPLE_NODE_SIZE)))
			break;
		while (slot < pivots && pivot[slot] && pivot[slot] < address)
			slot++;
		entry = pivot[pivots + slot];
		if (type == MAPLE_LEAF)
			return entry ? cache_mapping(mappings, (void *)entry, address) : 0;
	}
	return MEMORY_UNKNOWN;
}

static __always_inline bool is_code(struct mappings *mappings, __u64 address)
{
#ifdef __TARGET_ARCH_arm64
	address &= mappings->limit - 1; /* a return address may be signed */
#endif
	return flags_at(mappings, address) & MEMORY_IS_EXECUTABLE;
}

/*
 * The address, if reading there can neither upset a device nor wait for a user's file system; else
 * one that is never mapped. So the caller has no branch, which would double the verifier's work.
 */
__noinline __u64 local_address(struct mappings *mappings, __u64 address, __u32 size)
{
	const __u32 flags = flags_at(mappings, address) & flags_at(mappings, address + size - 1);

	return flags & MEMORY_IS_LOCAL ? address : NEVER_MAPPED;
}
