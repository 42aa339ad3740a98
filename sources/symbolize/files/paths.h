/*
 * Finding files whose names any user may control. A "handle" is an O_PATH descriptor: taking one
 * neither waits on a FIFO nor wakes a device. Functions that return a descriptor give -1 and errno.
 */
#pragma once

#include "core/base/common.h"

enum {
	OWN_ROOT = -2
};

enum path_flag {
	PATH_NO_LINK = 1,    /* a symbolic link at the end is not followed */
	PATH_NO_WAITING = 2, /* fail rather than ask a file system */
	PATH_OPTIONAL = 4,   /* fail with ETIMEDOUT if a file system does not answer */
};

struct file_stat {
	uint32_t major, minor, mode, links, uid;
	uint64_t inode, size, mount;
	uint64_t born, modified, changed; /* Unix nanoseconds; born can be 0 */
};

/* A handle on a path under a root directory, or OWN_ROOT. No link and no ".." leads out of it. */
int path_in_root(int root, const char *path, unsigned flags);
/* Opens a handle's file for reading, if it is a regular one. */
int handle_read(int handle);
/* The same for a path. */
int path_read(int root, const char *path);
/* The same, but it fails with ETIMEDOUT if a file system does not answer. */
int path_read_optional(int root, const char *path);
/* Where a handle's file is now, to be freed; or NULL. */
char *handle_path(int handle);
/* Asks no server. */
bool handle_stat(int handle, struct file_stat *stat);
bool handle_is_own_root(int root);

struct job;
typedef int path_opener(int root, const char *path, const void *context);

/* As pool_call, for a job on that file. */
bool file_call(struct job *job, const struct file_stat *stat);
/* Calls the opener in such a job, with copies of the arguments. */
int path_open_on_worker(int root, const char *path, path_opener *opener, const void *context,
			size_t size);

/* The length of a mapping's path, less the kernel's mark of a deleted file. */
size_t path_length_undeleted(const char *path);
