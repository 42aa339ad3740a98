/* The names and lines of Java methods, by the address of their Method. */
#pragma once

#include "sources/symbolize/hotspot/debug_info.h"
#include "sources/symbolize/hotspot/jvm.h"

struct java_method {
	struct lifetime life;
	uint64_t identity; /* a hash of all that leads to its names */
	uint64_t bytecodes, bytecode_size;
	uint16_t class_hash;
	const struct runtime_function *function;
	struct java_lines lines;
};

/*
 * The method that was at the address when the sample was taken. It is valid until the next call.
 * NULL if that is unknown, or if memory must be fetched first.
 */
const struct java_method *method_find(struct jvm *jvm, uint64_t address);
/* The same, for one that is known to have been there from that time until now. */
const struct java_method *method_find_held(struct jvm *jvm, uint64_t address, uint64_t since);
/* Without a read: one that was seen between that time and the sample; or NULL. */
const struct java_method *method_seen_since(struct jvm *jvm, uint64_t address, uint64_t since);
/* Forgets those that no sample has had since that time. */
void methods_sweep(struct jvm *jvm, uint64_t since);

/* From "com/acme/Cart" to "com.acme.Cart", less what differs between runs. Edits it in place. */
void class_name_normalize(char *name);
