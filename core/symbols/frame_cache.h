/*
 * The shared part of every symbolizer that has a symbol table: it looks locations up, and keeps the
 * frames that it gives out. One thread, the loader, changes it; any may ask it.
 */
#pragma once

#include "core/base/idmap.h"
#include "core/base/stringset.h"
#include "core/symbols/symbols.h"

#include <pthread.h>

struct resolved_function {
	uint64_t start, end;
	const struct frame *frame;
};

struct frame_cache {
	pthread_mutex_t lock;
	struct symbols *symbols; /* NULL until a load. The loader reads it with no lock */
	bool loaded;		 /* false before the first load and after an unload */
	bool generated;		 /* code moves, so a function is known by its name */
	bool has_lines;
	bool lacks_dwarf; /* so no other offset will get a line, until there are new symbols */
	uint32_t last_tick, unload_tick; /* the latest asked about: so far, and by an unload */
	unsigned generation;		 /* of the symbols */
	struct idmap functions;		 /* the frames of functions and variables, by extent */
	struct idmap lines;		 /* by offset: the innermost frame, with its line */
	struct idmap inlined;		 /* by key: the frames of inlined functions, with no line */
	struct idmap variants;		 /* by content: copies with a line and a caller */
	_Atomic(size_t) bytes_for_lines; /* of those and their text */
	ARRAY(void *) allocations;	 /* every frame and name that was given out */
	ARRAY(struct resolved_function) resolved; /* the resolver's answers, by address */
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

/* One level of an offset's chain of frames. */
struct frame_line {
	const struct frame *inlined; /* from frame_cache_inlined; NULL for the compiled function */
	const char *file;	     /* from frame_cache_file; NULL if there is no line */
	uint32_t line;
	const struct frame *source; /* likewise from frame_cache_inlined, for a clone; or NULL */
};

/* Whether the line of this offset has been set, be it to none. */
bool frame_cache_has_line(struct frame_cache *cache, uint64_t offset);
/* From the innermost level to the compiled function, which is always there. */
void frame_cache_set_lines(struct frame_cache *cache, uint64_t offset,
			   const struct frame_line *levels, size_t count);
/* The offsets that have no line so far get none. */
void frame_cache_end_lines(struct frame_cache *cache);
/*
 * The inlined function that the key stands for. The first call for a key decides: it is one with
 * its out-of-line copy, unless that is NULL.
 */
const struct frame *frame_cache_inlined(struct frame_cache *cache, uint64_t key, const char *name,
					const struct frame *copy);
/* The cache's own copy of a path. NULL stays NULL. */
const char *frame_cache_file(struct frame_cache *cache, const char *path);
