/* What ptop cannot do here: what is missing, why, and the command that fixes it. */
#pragma once

#include "core/base/array.h"

enum notice_level {
	NOTICE_ASIDE,	/* true of the whole run, so it gives way to any other */
	NOTICE_HINT,	/* more could be shown */
	NOTICE_WARNING, /* numbers or names are missing */
	NOTICE_BLOCKER, /* the main job cannot be done */
	NOTICE_LEVEL_COUNT
};

struct notice {
	enum notice_level level;
	char *topic; /* a later notice on the same topic replaces this one */
	char *text;  /* one line, the most useful words first */
};

struct notice_list {
	ARRAY(struct notice) all; /* the most severe first */
};

PRINTF_LIKE(4, 5)
void notice_list_add(struct notice_list *list, enum notice_level level, const char *topic,
		     const char *format, ...);
void notice_list_deinit(struct notice_list *list);

/* A list with a lock, for use from any thread. */
struct notices;

struct notices *notices_create(void);
void notices_destroy(struct notices *notices);
PRINTF_LIKE(4, 5)
void notices_post(struct notices *notices, enum notice_level level, const char *topic,
		  const char *format, ...);
void notices_withdraw(struct notices *notices, const char *topic);
/* Adds copies of the current notices to a list. */
void notices_read(struct notices *notices, struct notice_list *list);
