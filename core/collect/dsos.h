/* The DSOs that processes map, by name and identity, and what the collector knows of each. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/dso.h"

struct mapped_dso {
	struct dso *dso;
	unsigned mappings;  /* that point to it */
	bool active;	    /* it has had a sample since it was last reported idle */
	uint64_t seen_time; /* of a recent sample */
	uint64_t extra_idle_time;
	uint64_t hash;	     /* in the set's index */
	uint64_t generation; /* of its inode, once a record has given it */

	enum {
		CFI_NOT_REQUESTED,
		CFI_PENDING,
		CFI_READY
	} cfi_state;
	struct cfi_table *cfi; /* NULL if it has none */
	struct job *cfi_job;   /* while it is pending */
	uint64_t cfi_deadline; /* after which stacks no longer wait for it */
};

/* A zeroed set is empty. */
struct dsos {
	ARRAY(struct mapped_dso *) all;
	struct hash_index index;
	struct idmap loads; /* how many each file has had, by its hash */
};

struct dso_list {
	ARRAY(struct dso *) all; /* each is held */
};

/* Whether the mapping has no file, and is not the vDSO. */
bool map_is_anonymous(const struct record_map *map);
/* What tells apart the libraries that are mapped from inside one archive; 0 for other files. */
uint64_t map_member_key(const struct record_map *map);
/* The DSO of a mapping that is not anonymous. With no mappings, it lasts until the next sweep. */
struct mapped_dso *dsos_find(struct dsos *dsos, int pid, const struct record_map *map);
/* Takes a DSO that dsos_find is never to give. */
struct mapped_dso *dsos_add_private(struct dsos *dsos, struct dso *dso);
/* Its tables are being loaded. Those that have been before are kept for longer. */
void dsos_note_load(struct dsos *dsos, struct mapped_dso *mapped);
/* Drops those that nothing maps, holds or has sampled of late, and the CFI of idle ones. */
void dsos_sweep(struct dsos *dsos, uint64_t now);
/* Adds all that nothing maps, and that have had no sample for DSO_IDLE_TIME and their extra. */
void dsos_list_idle(struct dsos *dsos, uint64_t now, struct dso_list *idle);
void dsos_deinit(struct dsos *dsos);
void dso_list_deinit(struct dso_list *list);
