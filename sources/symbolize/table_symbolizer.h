/*
 * The symbolizers that answer from a symbol table: ELF files, the kernel and JIT maps. This is what
 * they share; a class says how to get the table. For this folder alone.
 */
#pragma once

#include "core/symbols/frame_cache.h"
#include "sources/symbolize/dwarf/children.h"
#include "sources/symbolize/files/debug_files.h"
#include "sources/symbolize/files/moved_text.h"
#include "sources/symbolize/files/registry.h"
#include "sources/symbolize/symbolizers.h"

/* What is known of where a recording comes from. */
struct provenance {
	bool this_host, other_host; /* neither, if it does not say */
	bool this_boot;		    /* as far as the host, the kernel's release and the time tell */
	uint64_t saved;		    /* when its file was last written; UINT64_MAX for a pipe */
	_Atomic(uint64_t) ended;    /* the earliest time that all records read so far precede */
};

struct symbolizers {
	struct symbolizer_factory factory;
	struct symbolizers_options options;
	struct provenance provenance;
	struct fd_cache fd_cache;
	struct kernel *kernel;
	struct dwarf_children dwarf_children;
	_Atomic(unsigned) dwarf_files; /* that symbolizers have open */

	/* The collector's. */
	struct file_registry files;
	struct idmap owners; /* of generated code, by pid */
	uint64_t next_sweep;
	uint64_t search_time; /* for moved text, since the last sweep */
	char moved_path[PATH_MAX];
};

/* The latest process that was seen to run a DSO. */
struct last_user {
	int pid, tid;
	uint64_t start, end; /* of its mapping */
	uint64_t time;	     /* Unix nanoseconds */
};

/* Each class's own structure begins with this. */
struct table_symbolizer {
	struct symbolizer base;
	const struct table_class *class;
	struct symbolizers *shared;
	enum dso_kind kind;
	struct record_map map;		 /* the first; its path is a copy */
	struct table_symbolizer *parent; /* as in dso_user */
	struct frame_cache frames;
	_Atomic(bool) has_all_names; /* its table left no names in its file */
	_Atomic(bool) wants_lines;   /* it has DWARF, and was loaded with LOAD_LINES */

	pthread_mutex_t lock; /* of the next three */
	struct last_user user;
	char *downloaded, *downloaded_supplement; /* paths; each is set at most once */

	/* The rest is the loader's. */
	bool with_variables, had_names;
	uint64_t stamp; /* of the file that the table was read from */
	struct debug_info *dwarf;
};

/* Only load is required. */
struct table_class {
	size_t size;
	void (*open)(struct table_symbolizer *self);
	void (*user_changed)(struct table_symbolizer *self);
	void (*close)(struct table_symbolizer *self);
	/* Never NULL: symbols with no table say why. */
	struct symbols *(*load)(struct table_symbolizer *self, unsigned flags);
	/* Whether load would now give something new. */
	bool (*has_changed)(struct table_symbolizer *self);
	void (*unload)(struct table_symbolizer *self);
	/* The file that was mapped, or the vDSO. */
	bool (*open_code)(struct table_symbolizer *self, struct elf_file *file);
	/* For when the process has gone: an O_PATH descriptor, OWN_ROOT or -1. */
	int (*open_root)(struct table_symbolizer *self);
};

extern const struct table_class live_file_class, recorded_file_class, vdso_class, jit_class,
	kernel_class, module_class, bpf_class;

struct table_symbolizer *table_symbolizer_open(struct symbolizers *shared,
					       const struct dso_user *user);
/* On the loader. The symbols in use, if they have a table; else NULL. */
struct symbols *symbolizer_symbols(const struct table_symbolizer *self);

/* Any thread but the collector may call the rest. */
struct last_user symbolizer_user(struct table_symbolizer *self);
/* A process that ran it, or NO_ID in a recording. It may have exited. */
int symbolizer_live_pid(struct table_symbolizer *self);
/* Its file's name, or "[vdso]". */
const char *symbolizer_name(const struct table_symbolizer *self);
bool symbolizer_open_code(struct table_symbolizer *self, struct elf_file *file);
/*
 * The root directory of a process that ran it, as an O_PATH descriptor to close. For a recording it
 * is the symfs, or ptop's own. -1 if the process had another root than ptop's, and that is gone.
 */
int symbolizer_open_root(struct table_symbolizer *self);
/* Symbols with no table, and the reason. */
struct symbols *symbols_missing(const char *origin, const char *format, ...) PRINTF_LIKE(2, 3);

/* These are in elf_symbolizer.c. */

/* The names of an open file and of its debug file, with advice if some are missing. */
struct symbols *symbolizer_read_elf(struct table_symbolizer *self, const struct elf_file *file,
				    unsigned flags, bool *complete);
/* On the loader, for frame_cache_read_names. The context is the symbolizer. */
bool symbolizer_read_names(void *context, struct idmap *names);
/* Whether a debug file with names is there now. */
bool symbolizer_has_debug_names(struct table_symbolizer *self, const struct elf_file *file);
/* code may be NULL. Release the search with debug_search_deinit. */
struct debug_search symbolizer_debug_search(struct table_symbolizer *self,
					    const struct elf_layout *code, enum debug_need need);
/* Whichever file has its DWARF: its own or a separate debug file. */
bool symbolizer_open_debug(struct table_symbolizer *self, struct elf_file *file);
/* The dwz file that a debug file refers to. */
bool symbolizer_open_supplement(struct table_symbolizer *self, const struct elf_file *debug,
				struct elf_file *file);
bool symbolizer_download(struct table_symbolizer *self, const _Atomic(bool) *cancelled);

/* These are in dwarf_symbolizer.c, and for the loader. */

/* Finds the lines and inlined frames that these locations lack. Returns whether any lacked them. */
bool symbolizer_read_lines(struct table_symbolizer *self, const struct location *locations,
			   size_t count);
/* For an elf_request. The context is the symbolizer. */
bool symbolizer_read_functions(void *context, const struct elf_file *debug, struct symtab *table);
/* Adds source lines to a listing that has its instructions. */
void symbolizer_add_source(struct table_symbolizer *self, struct listing *listing, int uid);
/* Takes a handle on the file that has its DWARF, which may be gone by the time that it is needed.
 */
bool symbolizer_keep_dwarf(struct table_symbolizer *self);
/* It never blocks. */
void symbolizer_close_dwarf(struct table_symbolizer *self);

/* In jit_symbolizer.c. NULL if only frame pointers lead through the process's generated code. */
struct cfi_table *jit_open_cfi(struct table_symbolizer *self);

/* In live_file.c: gives a symbolizer of no process the O_PATH descriptor of its file. */
void live_file_adopt(struct table_symbolizer *self, int handle);
