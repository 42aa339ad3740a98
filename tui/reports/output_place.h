/* Where an output's path leads, found without following links that another user could have set. */
#pragma once

#include "core/base/error.h"

#include <sys/stat.h>

struct output_place {
	int stream; /* open for writing if the path is a pipe, a device or a descriptor; else -1 */
	int folder; /* otherwise the file is, or will be, this folder's entry of that name */
	char *name;
};

/* Opening a FIFO waits for its reader. Without may_exist, anything of that name is an error. */
bool output_place_find(struct output_place *place, const char *path, bool may_exist,
		       struct error *error);
void output_place_deinit(struct output_place *place);

/* The user and group who ran sudo, else our own. */
uid_t invoking_user(void);
gid_t invoking_group(void);
