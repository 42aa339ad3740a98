/* Finds separate debug files, and accepts only those that match the binary. */
#pragma once

#include "sources/symbolize/elf/layout.h"

enum debug_need {
	NEED_NAMES,
	NEED_DWARF,
	NEED_CODE, /* a copy of the file itself, for a recording */
	NEED_ANYTHING,
};

struct debug_search {
	enum debug_need need;
	struct build_id build_id;
	const struct elf_layout *code; /* the mapped file; NULL if it is not at hand */
	const char *path;	       /* as it was mapped; or NULL */
	const char *downloaded;	       /* what debuginfod gave; or NULL */
	const char *symfs;	       /* or NULL */
	int root;      /* a handle on the process's root, if it is not ptop's; or -1 */
	bool recorded; /* perf's cache is searched too */

	char *found; /* the path of the file that was opened */
	char *stale; /* of one that was there, but from another build; or NULL */
};

bool debug_file_open(struct debug_search *search, struct elf_file *file);
/* The file into which dwz moved what several debug files share. Sets the need, id and path. */
bool debug_supplement_open(struct debug_search *search, const struct elf_file *debug,
			   struct elf_file *file);
/* The build id of that file, and its path to be freed; NULL if the debug file refers to none. */
char *debug_supplement_link(const struct elf_layout *debug, struct build_id *id);
void debug_search_deinit(struct debug_search *search);

bool layout_has_dwarf(const struct elf_layout *layout);
/* A file in perf's cache, ~/.debug, to be freed; NULL without a build id or a home. */
char *perf_cache_path(const struct build_id *id, const char *name);
