/* The sort keys, and their values in a row. */
#pragma once

#include "core/base/error.h"
#include "core/query/query.h"

/* What a key's value depends on. */
enum key_subject {
	KEY_OF_FRAME,
	KEY_OF_THREAD,
	KEY_OF_CPU,
	KEY_OF_CPU_GROUP,
	KEY_OF_DATA, /* a data address, which only some events have */
	KEY_OF_WAIT,
};

/* All that there is to a key. Queries, --sort, the reports and the screen read it from here. */
struct sort_key {
	const char *name;  /* for --sort, JSON and CSV */
	const char *title; /* of its column */
	enum key_subject subject;
	/* Raw and to be freed; NULL where it is unknown. A group of CPUs needs none. */
	char *(*text)(const struct row *row, bool demangle);
	/* Samples with equal ids share a row. Without it, those with equal texts do. */
	uint64_t (*id)(const struct row *row);
	/* Equal across restarts and upgrades, for baselines. Without it, texts are compared. */
	uint64_t (*match_id)(const struct row *row);
	const char *alias;	/* or NULL */
	enum grouping grouping; /* for a group of CPUs; GROUPING_COUNT takes the query's */
	uint16_t load_flags;	/* what it needs from the symbolizers beyond function names */
	bool is_number;
	bool internal; /* not for --sort */
};

extern const struct sort_key key_table[KEY_COUNT];

/* These two take or give KEY_BITs. */
unsigned keys_of(enum key_subject subject);
unsigned keys_load_flags(unsigned keys);
#define CALLER_KEYS (KEY_BIT(KEY_CALLER) | KEY_BIT(KEY_WAKER_CALLER))
#define DATA_KEYS keys_of(KEY_OF_DATA)

/* In the order that the user gave. */
struct key_list {
	enum key keys[KEY_COUNT];
	size_t count;
};

/* The grouping that a key of CPUs stands for, or GROUPING_COUNT for any other key. */
enum grouping key_grouping(enum key key);
/* A list as for --sort. */
bool key_list_parse(struct key_list *list, const char *text, struct error *error);
unsigned key_list_bits(const struct key_list *list);

const struct thread *row_thread(const struct row *row);
/* NULL unless the event has data addresses or waits. */
const struct detail *row_detail(const struct row *row);
struct dso *row_dso(const struct row *row);
/* As nm prints it. */
uint64_t row_address(const struct row *row);
void row_function(const struct row *row, struct function *function);
/* False if the row has no samples of its own. */
bool row_hottest(const struct row *row, struct function *function);
/* For KEY_CALLER or KEY_WAKER_CALLER. False if it is unknown. */
bool row_caller(const struct row *row, enum key key, struct function *function);
/* Whether it waited for a lock or the GIL, and the function that released that is known. */
bool row_was_released(const struct row *row);
/* A key's value as full, raw text, to be freed. NULL where it is unknown. */
char *row_text(const struct row *row, enum key key, bool demangle);
/* The same for the samples that agree in these keys. */
uint64_t row_keys_id(const struct row *row, unsigned keys);
/* The same for rows that mean the same thing before and after a restart or an upgrade. */
uint64_t row_match_id(const struct row *row, unsigned keys);

const char *wait_reason_name(enum wait_reason reason);
/* For a person: a container's short id where the path holds one, else the path. To be freed. */
char *cgroup_label(const char *path);
