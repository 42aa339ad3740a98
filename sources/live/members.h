/* The threads of a target that is by task: those named, their offspring, and a user's newcomers. */
#pragma once

#include "core/base/idmap.h"
#include "core/model/record.h"
#include "sources/perf/target.h"
#include "sources/procfs/files.h"

struct task_list {
	ARRAY(struct target_task) all;
};

struct member_rules {
	struct id_list pids, tids; /* if there are none, every process that the rest lets through */
	int uid;		   /* or NO_ID */
	const char *cgroup;	   /* or NULL */
};

struct straggler_listener {
	void (*found)(struct straggler_listener *listener, const struct target_task *task);
};

struct leaver {
	int tid;
	uint64_t time; /* of a leader's recorded exit, by CLOCK_BOOTTIME; else 0 */
};

struct members {
	struct member_rules rules; /* borrowed */
	struct idmap pids_by_tid;
	ARRAY(struct record) news;    /* births, execs and exits of this drain */
	ARRAY(struct leaver) leaving; /* they stay one drain more, for their last samples */
	struct task_list candidates;
	uint64_t next_search;
	unsigned searches;
	bool lost_news;

	uint64_t since; /* when the first were listed, by CLOCK_BOOTTIME */
	struct straggler_listener *straggler_listener; /* while they are being sought */
	struct task_list stragglers;
};

struct member_listener {
	/* A thread that inherits from a member. */
	void (*born)(struct member_listener *listener, const struct target_task *task);
	/* One that does not, and has to be attached. */
	void (*joined)(struct member_listener *listener, const struct target_task *task);
	/* One whose events the kernel took away, as it does at the exec of a setuid program. */
	void (*detached)(struct member_listener *listener, const struct target_task *task);
	void (*exited)(struct member_listener *listener);
};

/* Finds those that exist. Fails on a named pid or tid that does not. */
bool members_init(struct members *members, const struct member_rules *rules, struct error *error);
void members_deinit(struct members *members);

bool members_has(const struct members *members, int tid);
void members_list(const struct members *members, struct task_list *list);
/* Whether the target was named by id, and all of it has exited. */
bool members_are_gone(const struct members *members);

/*
 * After a time in which births went unrecorded and nothing could be inherited from the sampler:
 * the next updates find those offspring in /proc, and admit them as born.
 */
void members_seek_stragglers(struct members *members, struct straggler_listener *listener);

/* Takes every change that a drain gives, in any order; then members_update acts on them. */
void members_note(struct members *members, const struct record *record);
/* True if it also searched /proc, which it does twice a second at most. */
bool members_update(struct members *members, uint64_t now, struct member_listener *listener);
