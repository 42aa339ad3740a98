/* Frames as the functions that rows and call trees show. Main thread only. */
#pragma once

#include "core/model/stack.h"

#define LOADING_TEXT "[loading]"

/* It lasts as long as its DSO. */
struct function {
	uint64_t id; /* the same throughout this run */
	enum function_kind kind;
	struct dso *dso;
	uint64_t start,
		end; /* as nm prints them; for a source function, of a compiled one that holds it */
	const char *name; /* mangled, if named */
	bool is_source;	  /* it stands for all copies of a source function, inlined or not */
	bool inlined;
	/* Where a runtime's function is defined. NULL and 0 if unknown, and for native code. */
	const char *file;
	uint32_t first_line;
};

/* Whether it is in a runtime's language. Then it has lines and no code, and a name as written. */
static inline bool function_is_in_package(const struct function *function)
{
	return function->dso && function->dso->kind == DSO_PACKAGE;
}

/* With no frame, or one of no function, it stands for all of the DSO that has no name. */
struct function function_of(struct dso *dso, const struct frame *frame);
struct function function_at(const struct interval *interval, struct frame_ref ref);
/* Whether the cell is idle time, rather than work done in an interrupt on an idle CPU. */
bool cell_is_idle(const struct interval *interval, const struct cell *cell);

/* The full name, to be freed. */
char *function_text(const struct function *function, bool demangle);
/* For a person: "/srv/shop/cart.py:12" for a runtime's function, else its DSO. To be freed. */
char *function_place(const struct function *function);
/*
 * The same for one function in any version or run of its program. In a package, functions that
 * differ only in their first lines share it, since lines move. There, equal ids come first.
 */
uint64_t function_match_id(const struct function *function);
/* And for one program or library. */
uint64_t dso_match_id(const struct dso *dso);
/* Whether it is that function, or its match in another DSO. */
bool function_is_version_of(const struct function *function, const struct function *other);

/* Stands for the callers that a cut stack lacks. */
#define CUT_FRAME_NAME "[cut]"

/*
 * Raw text, to be freed. Other tools merge frames by name, so a frame that has only an address gets
 * its DSO too: "fn@0x40b0 [sha256sum]".
 */
char *function_export_name(const struct function *function, bool demangle);
