/* Frames joined with their names. Main thread only. */
#pragma once

#include "core/model/interval.h"

#define LOADING_TEXT "[loading]"

enum function_kind {
	FUNCTION_NAMED,
	FUNCTION_UNNAMED, /* fn@0x40b0 */
	FUNCTION_ADDRESS, /* 0x40b7: in no known function */
	FUNCTION_LOADING, /* a DSO until its symbols arrive, or a function until its name does */
	FUNCTION_OPAQUE,  /* the whole DSO, for good */
};

/* It borrows from the DSO's symbols, so it lasts until the next session_update. The id lasts. */
struct function {
	uint64_t id;
	enum function_kind kind;
	struct dso *dso;
	uint64_t start, end; /* as nm prints them */
	const char *name;    /* mangled, if named */
};

void function_of_frame(const struct interval *interval, uint32_t frame, struct function *function);
void function_of_symbol(struct dso *dso, const struct symbol *symbol, struct function *function);
/* Makes the next four usable on the interval, until symbols next change. */
void frames_prepare(const struct interval *interval);
void frame_learn(const struct interval *interval, uint32_t frame);

static inline uint64_t frame_function_id(const struct interval *interval, uint32_t frame)
{
	if (!interval->memo->functions[frame])
		frame_learn(interval, frame);
	return interval->memo->functions[frame];
}

bool frame_is_named(const struct interval *interval, uint32_t frame);
/* Whether the cell is idle time, rather than work done in an interrupt on an idle CPU. */
bool cell_is_idle(const struct interval *interval, const struct cell *cell);
/* The frame's address as nm prints it. */
uint64_t frame_address(const struct interval *interval, uint32_t frame);
/* The full name, to be freed. */
char *function_text(const struct function *function, bool demangle);
/* The same for one function in any version or run of its program. */
uint64_t function_match_id(const struct function *function);
/* And for one program or library. */
uint64_t dso_match_id(const struct dso *dso);
/* Whether it is that function, or its match in another DSO. */
bool function_is_version_of(const struct function *function, const struct function *other);
