/*
 * The shared part of every symbolizer that has a symbol table: it looks locations up, and keeps the
 * frames that it gives out. One thread, the loader, changes it; any may ask it.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/symbols/symbols.h"

#include <pthread.h>

struct frame_cache {
	pthread_mutex_t lock;
	struct symbols *symbols; /* NULL until a load. The loader reads it with no lock */
	bool loaded;		 /* false before the first load and after an unload */
	bool generated;		 /* code moves, so a function is known by its name */
	bool has_lines;
	uint32_t last_tick, unload_tick; /* the latest asked about: so far, and by an unload */
	unsigned generation;		 /* of the symbols */
	struct idmap functions;		 /* the frames of functions and variables, by extent */
	struct idmap lines;		 /* the frames that also have a line, by offset */
	ARRAY(void *) allocations;	 /* every frame and name that was given out */
	struct stringset files;
};

void frame_cache_init(struct frame_cache *cache, enum dso_kind kind);
void frame_cache_deinit(struct frame_cache *cache);

/* These two do the work of their namesakes in symbolizer_ops. */
void frame_cache_symbolize(struct frame_cache *cache, const struct location *locations,
			   const struct frame **frames, size_t count);
size_t frame_cache_find_name(struct frame_cache *cache, const char *name, struct name_hit *hits,
			     size_t most);

/* Takes the symbols. Lines that were not found are looked for again; with new_code, all are. */
void frame_cache_set_symbols(struct frame_cache *cache, struct symbols *symbols, bool new_code);
/* Keeps the frames and the symbols' info, and drops their tables. */
void frame_cache_unload(struct frame_cache *cache);

/*
 * Names the functions whose names the table left in its file, and returns whether there were any.
 * read points each key of the map, an offset in the string table, to its unread_name or to NULL.
 */
bool frame_cache_read_names(struct frame_cache *cache, const struct location *locations,
			    size_t count, bool (*read)(void *context, struct idmap *names),
			    void *context);
/* Whether the line of this offset has been set, be it to none. */
bool frame_cache_has_line(struct frame_cache *cache, uint64_t offset);
/* The file is NULL if the offset has no line. */
void frame_cache_set_line(struct frame_cache *cache, uint64_t offset, const char *file,
			  uint32_t line);
