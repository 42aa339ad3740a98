/* Which pages' faults are sampled. For BPF and user space. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

struct page_choice {
	__u32 page_shift, huge_shift; /* of the sizes of a page and of a huge page */
	__u32 sparseness;	      /* one page in 2 to this power is chosen */
};

/* Fibonacci hashing spaces the chosen pages evenly. A sparser choice is a part of a denser one. */
static inline bool page_is_chosen(__u64 page, __u32 sparseness)
{
	return page * 0x9e3779b97f4a7c15ULL <= ~0ULL >> sparseness;
}

/* Its number among the pages that a huge page would cover. */
static inline __u64 page_place(const struct page_choice *choice, __u64 page)
{
	return page & ((1ULL << (choice->huge_shift - choice->page_shift)) - 1);
}
