/* The versions of files that processes have mapped. All but release is for the collector alone. */
#pragma once

#include "core/base/idmap.h"
#include "core/symbols/symbols.h"
#include "sources/symbolize/files/fd_cache.h"
#include "sources/symbolize/files/paths.h"

/* One version of one file, whatever its paths and however many containers see it. */
struct mapped_file {
	_Atomic(unsigned) references;
	struct fd_cache *fd_cache;
	struct file_id id; /* the device and inode that stat gives, and the stamp */
	struct cached_fd handle;
	struct cached_fd root; /* of a process that mapped it, unless that is ptop's own */
	_Atomic(bool) in_own_root;
	_Atomic(bool) overwritten;

	struct {
		struct file_stat stat;
		uint64_t checked; /* a time at which the stat still held */
		char *path;
	} collector;

	struct {
		struct symbols *symbols; /* for every DSO of this file; or NULL */
		uint64_t member_start;	 /* of the ELF file that they are of, in an archive */
		bool complete;
		uint64_t changed; /* the file's ctime when they were read */
	} loader;
};

struct file_registry {
	struct fd_cache *fd_cache;
	struct idmap by_inode; /* the latest version of each */
	struct idmap by_stamp; /* those of them that could be a layer of an overlay; borrowed */
	struct idmap device_aliases;
	struct idmap overlays; /* whether a mount is one */
};

/*
 * Opens and caches a mapping's file, and gives the record this version's canonical identity.
 * Its path then lasts until the next sweep.
 */
void registry_note(struct file_registry *registry, struct record *record);
/* The file of an identity that registry_note gave, with a reference. Never NULL. */
struct mapped_file *registry_find(struct file_registry *registry, const struct file_id *id);
/* Forgets the files that are neither cached nor used. */
void registry_sweep(struct file_registry *registry);
void registry_deinit(struct file_registry *registry);

void mapped_file_release(struct mapped_file *file);

uint64_t stamp_of(const struct file_stat *stat);
/* Whether a file with this stat may still be the version with that stamp. */
bool stamp_fits(uint64_t stamp, const struct file_stat *stat);
