/* The kinds of field that headers, counts and signals share. */
#pragma once

#include "core/base/protobuf.h"
#include "core/store/texts.h"

enum {
	NAME_LIMIT = 4096 /* bytes in a text of a header, of counts or of signals */
};

/* A copy that is cut to the limit, to be freed; NULL if the field is not there. */
char *field_name(const struct message_field *field);
/* NULL for a text that is not defined, or is past the limit. */
const char *name_of_number(const struct text_reader *texts, uint64_t number);

/* The index of a stored number in a table of them, or -1. */
int index_of_stored(const uint8_t *table, size_t count, uint64_t stored);
#define INDEX_OF_STORED(table, stored) index_of_stored(table, COUNT_OF(table), stored)

/*
 * A packed list of figures: doubles, kept exactly. Each is a varint whose low bits name the unit in
 * which it is whole, so that ticks, kibibytes and repeats take a byte or two.
 */
struct figure_writer {
	struct message list;
	double previous; /* the last that was not 0 */
};

struct figure_reader {
	struct cursor list;
	double previous;
};

void figure_write(struct figure_writer *writer, double value);
/* It can be any double, NAN included. */
double figure_read(struct figure_reader *reader);

/* message_nest, but an empty list takes no room. */
void nest_list(struct message *message, unsigned field, struct message *list);
