/* JSON from text that may hold any bytes. */
#pragma once

#include "core/base/common.h"

#include <jansson.h>

/* Bytes that are no UTF-8 become \xNN. NULL becomes null. */
json_t *json_of_text(const char *text);
/* The same, and frees the text. */
json_t *json_take_text(char *text);
/* An integer where it is one, and null for NaN and infinity. */
json_t *json_of_number(double number);
/* "0x1209" */
json_t *json_of_address(uint64_t address);
/* Writes it with no control codes, and releases it. */
void json_write_value(json_t *value, FILE *out);
/* The same, with a newline. */
void json_write_line(json_t *value, FILE *out);
/* The same for an object's members, with no braces and no newline. */
void json_write_members(json_t *object, FILE *out);
