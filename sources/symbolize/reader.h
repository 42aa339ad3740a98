/* What is inside a DSO's code: unwind rules, source lines, instructions. See core/image.h. */
#pragma once

#include "core/model/symbolizer.h"

struct cfi_table *code_open_rules(struct image *image);

struct code_reader *code_reader_open(struct image *image, struct code_reader *old);
struct listing *code_reader_annotate(struct code_reader *reader, const struct symbols *symbols,
				     uint64_t start, uint64_t end, int uid);
char *code_reader_source_line(struct code_reader *reader, uint64_t address);
void code_reader_close(struct code_reader *reader);
