/* What the kinds of image share, for this folder alone. */
#pragma once

#include "sources/symbolize/files/debug_files.h"
#include "sources/symbolize/files/moved_text.h"
#include "sources/symbolize/files/registry.h"
#include "sources/symbolize/image.h"
#include "sources/symbolize/symbolizers.h"

/* What is known of where a recording comes from. */
struct provenance {
	bool this_host, other_host; /* neither, if it does not say */
	bool this_boot;		    /* as far as the host, the kernel's release and the time tell */
	uint64_t saved;		    /* when its file was last written; UINT64_MAX for a pipe */
	_Atomic(uint64_t) ended;    /* the earliest time that all records read so far precede */
};

struct symbolizers_state {
	struct symbolizers_options options;
	struct provenance provenance;
	struct holds holds;
	struct kernel *kernel;

	/* The collector's. */
	struct file_registry files;
	struct idmap owners; /* of generated code, by pid */
	uint64_t next_sweep;
	uint64_t search_time; /* for moved text, since the last sweep */
	char moved_path[PATH_MAX];
};

/* The latest process that was seen to run an image. */
struct sighting {
	int pid, tid;
	uint64_t start, end; /* of its mapping */
	uint64_t time;	     /* Unix nanoseconds */
};

/* Each kind's own structure begins with this. */
struct image {
	const struct image_class *class;
	struct symbolizers_state *state;
	enum dso_kind kind;
	struct record_map map;	 /* the first; its path is the image's own */
	struct image *parent;	 /* as in image_use */
	struct symbols *symbols; /* the loader's: the last that had names; or NULL */
	bool loaded_before;	 /* then history may have samples anywhere in it */
	uint64_t stamp;		 /* of the file that they were read from */

	pthread_mutex_t lock;
	struct sighting sighting;
	char *fetched, *fetched_supplement; /* each is set at most once */
};

/* Only load is required. */
struct image_class {
	size_t size;
	void (*open)(struct image *image);
	void (*seen)(struct image *image);
	void (*close)(struct image *image);
	struct symbols *(*load)(struct image *image, bool with_variables);
	bool (*refresh)(struct image *image);
	void (*forget)(struct image *image);
	bool (*open_code)(struct image *image, struct elf_file *file);
	/* For when the process has gone: a handle, OWN_ROOT or -1. */
	int (*open_root)(struct image *image);
};

extern const struct image_class live_file_class, recorded_file_class, vdso_class, jit_class,
	kernel_class, module_class, bpf_class;

struct sighting image_sighting(struct image *image);
/* Its file's name, or "[vdso]". */
const char *image_name(const struct image *image);
/* Symbols with no table, and the reason. */
struct symbols *symbols_missing(const char *origin, const char *format, ...) PRINTF_LIKE(2, 3);

/* In elf_image.c: the names of an open file and of its debug file, with advice if some lack. */
struct symbols *image_read_elf(struct image *image, const struct elf_file *file,
			       bool with_variables, bool *complete);
/* Whether a debug file with names is there now. */
bool image_has_debug_names(struct image *image, const struct elf_file *file);
/* code may be NULL. Release the search with debug_search_deinit. */
struct debug_search image_search(struct image *image, const struct layout *code,
				 enum debug_need need);
/* In live_file.c: gives an image of no process the handle of its file. */
void live_file_adopt(struct image *image, int handle);
