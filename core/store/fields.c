#include "core/store/fields.h"

#include <math.h>

char *field_name(const struct message_field *field)
{
	struct message_field cut = *field;

	cut.bytes.left = MIN(cut.bytes.left, NAME_LIMIT);
	return message_field_text(&cut);
}

const char *name_of_number(const struct text_reader *texts, uint64_t number)
{
	const char *text = text_of_number(texts, number);

	return text && strnlen(text, NAME_LIMIT + 1) <= NAME_LIMIT ? text : NULL;
}

int index_of_stored(const uint8_t *table, size_t count, uint64_t stored)
{
	const uint8_t *found = stored <= UINT8_MAX ? memchr(table, (int)stored, count) : NULL;

	return found ? (int)(found - table) : -1;
}

void nest_list(struct message *message, unsigned field, struct message *list)
{
	if (list->bytes.count)
		message_nest(message, field, list);
}

/* A figure's low bits. Those below FORM_DIFFERENCE are units. */
enum figure_form {
	FORM_DIFFERENCE = 6, /* from the previous figure, as a sint64 */
	FORM_SPECIAL = 7,
	FORM_BITS = 3,
	FORM_MASK = (1 << FORM_BITS) - 1,

	CODE_RAW = FORM_SPECIAL, /* the double's eight bytes follow */
	CODE_INFINITY = 1 << FORM_BITS | FORM_SPECIAL,
};

static const struct {
	double times, over;
} units[FORM_DIFFERENCE] = {
	{ 1, 1 }, { 1024, 1 }, { 1e7, 1 }, { 1, 100 }, { 1, 1e6 }, { 1, 1e9 }
};

static double value_of(uint64_t code, double previous)
{
	const unsigned form = code & FORM_MASK;
	const uint64_t number = code >> FORM_BITS;

	if (form == FORM_SPECIAL)
		return code == CODE_INFINITY ? INFINITY : NAN;
	if (form == FORM_DIFFERENCE)
		return previous + (double)unzigzag(number);
	return (double)number * units[form].times / units[form].over;
}

/* The least code that gives the value back exactly. */
static uint64_t code_of(double value, double previous)
{
	uint64_t least = UINT64_MAX;

	for (unsigned form = 0; form <= FORM_DIFFERENCE && least > FORM_MASK; form++) {
		const bool differs = form == FORM_DIFFERENCE;
		const double amount =
			differs ? value - previous : value * units[form].over / units[form].times;

		if (!(fabs(amount) < 0x1p59))
			continue;

		const int64_t whole = llround(amount);
		const uint64_t code =
			(differs ? zigzag(whole) : (uint64_t)whole) << FORM_BITS | form;

		if (code < least && value_of(code, previous) == value)
			least = code;
	}
	return least != UINT64_MAX ? least : value == INFINITY ? CODE_INFINITY : CODE_RAW;
}

void figure_write(struct figure_writer *writer, double value)
{
	const uint64_t code = code_of(value, writer->previous);

	message_add_varint(&writer->list, code);
	if (code == CODE_RAW)
		memcpy(array_extend(&writer->list.bytes, sizeof(value)), &value, sizeof(value));
	if (value != 0)
		writer->previous = value;
}

double figure_read(struct figure_reader *reader)
{
	const uint64_t code = cursor_varint(&reader->list);
	double value = value_of(code, reader->previous);

	if (code == CODE_RAW)
		cursor_copy(&reader->list, &value, sizeof(value));
	if (value != 0)
		reader->previous = value;
	return value;
}
