/*
 * The one way from an address to its frames. Each DSO has a symbolizer, which hides ELF, DWARF,
 * kallsyms and /proc from the core, and keeps its symbol tables to itself.
 */
#pragma once

#include "core/base/array.h"
#include "core/model/record.h"

struct cfi_table;
struct listing;

/* Files store these numbers and those of enum function_kind, so a new kind goes last. */
enum dso_kind {
	DSO_FILE,
	DSO_KERNEL,
	DSO_MODULE,
	DSO_BPF,
	DSO_VDSO,
	DSO_JIT,     /* all the anonymous code of one process */
	DSO_PACKAGE, /* the functions of a runtime's language that are in one package or script */
	DSO_GUEST_KERNEL, /* all code that virtual machines run in kernel mode */
	DSO_UNKNOWN
};

/* A place in a DSO. For a file or the vDSO the offset is in the file; else it is an address. */
struct location {
	uint32_t dso : 31;    /* an index into its interval's DSOs */
	uint32_t is_data : 1; /* in a variable; the offset is then from the DSO's load address */
	uint32_t tick;	      /* when it was sampled, for generated code; else 0 */
	uint64_t offset;
};

enum function_kind {
	FUNCTION_NAMED,
	FUNCTION_UNNAMED, /* fn@0x40b0: only its extent is known */
	FUNCTION_ADDRESS, /* 0x40b7: in no known function */
	FUNCTION_LOADING, /* a DSO until its symbols arrive, or a function until its name does */
	FUNCTION_OPAQUE,  /* a DSO whose addresses mean nothing, shown as one row */
};

/*
 * A function or variable at a location. It lasts as long as its symbolizer, and never changes but
 * for one step: a FUNCTION_LOADING frame gets its name and then its final kind. So read the name
 * only after the kind has been seen to be FUNCTION_NAMED.
 *
 * An inlined function is always named. It has the id and extent of its out-of-line copy if there is
 * one of that name, and else an id of its own and no extent.
 */
struct frame {
	const struct frame *caller; /* the function that it was inlined into; or NULL */
	const struct frame *source; /* for a clone, such as f.part.0 or f.cold: f. Else NULL */
	uint64_t id;		    /* of its function, within the DSO; the same after a reload */
	uint64_t start, end;	    /* as nm prints them */
	const char *name;	    /* mangled */
	const char *file;	    /* NULL if the line is unknown, except in a package */
	uint32_t line;
	uint32_t first_line;   /* in a package: where its function begins, or 0 */
	uint32_t born;	       /* generated code: a tick at which it held this address */
	_Atomic(uint8_t) kind; /* an enum function_kind */
	bool idle;	       /* a part of the kernel's idle loop */
	bool line_pending;     /* preload has not looked for its line yet */
};

/* The last of a chain: the function that the compiler made. NULL stays NULL. */
static inline const struct frame *frame_compiled(const struct frame *frame)
{
	while (frame && frame->caller)
		frame = frame->caller;
	return frame;
}

struct segment {
	uint64_t offset, address, size;
};

/* What a person may want to know about a DSO's symbols. */
struct symbol_info {
	ARRAY(struct segment) segments; /* none where offsets are addresses */
	struct build_id build_id;
	const char *origin; /* a word or two: "symtab", "debug file", "stripped", "unreadable" */
	char *path;	    /* where the names were read, if not from the mapped file; or NULL */
	char *advice;	    /* if names are missing: why, and how to get them; or NULL */
	bool opaque;	    /* its addresses mean nothing, so the whole DSO is one row */
};

struct symbol_info symbol_info_copy(const struct symbol_info *info);
void symbol_info_deinit(struct symbol_info *info);
/* The location's address as nm prints it. */
uint64_t symbol_info_address(const struct symbol_info *info, const struct location *location);

/* A process that runs a DSO, and its mapping of it. */
struct dso_user {
	enum dso_kind kind;
	int pid, tid;
	struct record_map map;
	struct symbolizer *parent; /* of the generated code that a fork copied; or NULL */
};

enum load_flag {
	LOAD_IF_CHANGED = 1, /* if a JIT map has grown, say, or a debug file has been installed */
	LOAD_AGAIN = 2,
	LOAD_ALL_NAMES = 4, /* those of functions with no samples too */
	LOAD_VARIABLES = 8,
	LOAD_LINES = 16,      /* find lines as samples come, since the file may go or change */
	LOAD_NAME_INDEX = 32, /* what find_name needs */
};

/* A thread that was seen to run a function, and whose rights decide what source is shown. */
struct source_user {
	int uid, pid, tid; /* each may be NO_ID */
	uint64_t time;	   /* by which it had started */
};

struct name_hit {
	const struct frame *frame;
	bool is_variable;
};

struct symbolizer {
	const struct symbolizer_ops *ops;
};

struct symbolizer_ops {
	/* On any thread. These never block. */

	/*
	 * Gives each location its innermost frame. Where it has no answer now, as before a load or
	 * after an unload, it leaves the frame as it was, which may be NULL.
	 */
	void (*symbolize)(struct symbolizer *symbolizer, const struct location *locations,
			  const struct frame **frames, size_t count);
	/* Whether functions get their names only from preload, or LOAD_LINES has found DWARF. */
	bool (*needs_preload)(struct symbolizer *symbolizer);
	/* Up to most functions and variables of that whole name. None before LOAD_NAME_INDEX. */
	size_t (*find_name)(struct symbolizer *symbolizer, const char *name, struct name_hit *hits,
			    size_t most);
	/* The DSO's file can still be reached through this process, which ran it just now. */
	void (*set_user)(struct symbolizer *symbolizer, const struct dso_user *user);
	/* Called once nothing else uses it. */
	void (*close)(struct symbolizer *symbolizer);

	/* On the loader. */

	/* Loads what is missing or flagged. If symbolize may now answer differently, sets info. */
	bool (*load)(struct symbolizer *symbolizer, unsigned flags, struct symbol_info *info);
	/* Reads what symbolize lacks for these locations. Returns whether there was anything. */
	bool (*preload)(struct symbolizer *symbolizer, const struct location *locations,
			size_t count, bool with_lines);
	/* Frees the symbol tables. The frames that it has given out stay valid. */
	void (*unload)(struct symbolizer *symbolizer);
	/* The code in [start, end), with the source files that this user could read. Never NULL. */
	struct listing *(*annotate)(struct symbolizer *symbolizer, uint64_t start, uint64_t end,
				    const struct source_user *user);

	/* Each on a thread of its own. */

	/* NULL if the DSO has no CFI. */
	struct cfi_table *(*open_cfi)(struct symbolizer *symbolizer);
	/* Asks debuginfod. True if LOAD_AGAIN would now find more. */
	bool (*download)(struct symbolizer *symbolizer, const _Atomic(bool) *cancelled);
};

struct symbolizer_factory {
	/* On the collector, at a DSO's first sample. It reads no file. */
	struct symbolizer *(*open)(struct symbolizer_factory *factory, const struct dso_user *user);
};
