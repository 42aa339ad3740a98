/* Decodes HotSpot's compressed line tables, and the scopes of its compiled methods. */
#pragma once

#include "core/base/array.h"
#include "core/base/cursor.h"

struct line_entry {
	uint16_t bci, line;
};

struct java_lines {
	ARRAY(struct line_entry) entries; /* by bytecode index */
	uint16_t first_line, last_line;
};

/* In each call, the version is the JDK's. */
struct java_lines line_table_decode(struct cursor bytes, unsigned version);
/* An index below 0 stands for the method's entry. 0 if there are no lines. */
uint32_t line_table_find(const struct java_lines *table, int32_t bci);

/* As HotSpot's PcDesc. */
struct pc_desc {
	int32_t offset; /* in the code: of a poll or of an instruction that may trap, or after a
			   call */
	uint32_t scope; /* 0 for none */
	uint32_t objects, flags;
};

/* What an nmethod knows of its source. */
struct nmethod_info {
	struct pc_desc *pc_descs; /* by offset */
	uint8_t *scopes;
	uint64_t *metadata;
	size_t pc_desc_count, scopes_size, metadata_count;
};

struct scope_desc {
	uint32_t caller; /* the scope that this one is inlined into; or 0 */
	uint64_t method;
	int32_t bci;
};

/* 0 unless that very offset has one. */
uint32_t debug_info_scope_at(const struct nmethod_info *info, uint32_t offset);
/* The last before the offset; or NULL. */
const struct pc_desc *debug_info_previous(const struct nmethod_info *info, uint32_t offset);
bool debug_info_scope(const struct nmethod_info *info, unsigned version, uint32_t offset,
		      struct scope_desc *scope);
void debug_info_deinit(struct nmethod_info *info);
