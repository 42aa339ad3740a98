/* The DSOs that are in use, by name and identity. */
#pragma once

#include "core/model/dso.h"

/* A zeroed set is empty. */
struct dsos {
	ARRAY(struct dso *) all;
	struct hash_index index;
};

/* Whether the mapping has no file, and is not the vDSO. */
bool map_is_anonymous(const struct record_map *map);
/* The DSO of a mapping that is not anonymous. The set holds it until the next sweep. */
struct dso *dsos_find(struct dsos *dsos, int pid, const struct record_map *map);
/* Lets go of those that nothing else holds, and of the unwind rules of idle ones. */
void dsos_sweep(struct dsos *dsos, uint64_t now);
void dsos_deinit(struct dsos *dsos);
