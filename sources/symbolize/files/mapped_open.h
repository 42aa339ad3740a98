/* Opens the file behind a mapping. Each function returns an O_PATH descriptor, or -1. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/symbolize/files/paths.h"

struct mapped_open {
	int pid, tid;
	const struct record_map *map;
	bool may_block; /* it may wait for a file system, and search the process */
	/* Pairs of a mapping's device and stat's, which differ on btrfs and overlayfs. Or NULL. */
	struct idmap *device_aliases;
	struct file_stat stat; /* of what was found */
};

/* Only while the process still maps it. */
int open_through_process(struct mapped_open *request);
/* Through the process, or else by its path: in the process's root, then in ptop's own. */
int open_mapped_file(struct mapped_open *request);
/* The root directory of a thread, or of its process if it has gone. */
int open_process_root(int pid, int tid);

/* Whether these are the inode and, as far as it can be told, the device that a mapping names. */
bool stat_fits(const struct file_stat *stat, const struct file_id *id);
bool stat_on_device(const struct file_stat *stat, const struct file_id *id);
/* Of an open file; 0 if its file system does not say. */
uint32_t generation_of(int fd);
/* Whether an open file is of that generation, or that cannot be known. */
bool generation_fits(int fd, const struct file_id *id);
