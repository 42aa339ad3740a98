/* Processes of one name in one cgroup, taken together. For this folder alone. */
#pragma once

#include "core/findings/findings.h"

/* One process, or several of one name. */
struct process_group {
	const char *comm, *cgroup;
	int pid;     /* NO_ID for several */
	char *label; /* "nginx (80)", or "nginx" for several */
	char *name;  /* for a sentence: the same, or "nginx (8 processes)" */
};

/* The pid is that of any of them. It borrows the texts. */
struct process_group process_group_of(const char *comm, const char *cgroup, int pid, size_t count);
void process_group_deinit(struct process_group *group);

struct service {
	const char *comm, *cgroup;
	bool in_target;
	ARRAY(const struct signal_row *) processes;
	struct process_group whole;
};

struct services {
	ARRAY(struct service) all;
	struct idmap by_pid; /* to an index */
};

/* They borrow from the table. */
void services_init(struct services *services, const struct signal_table *signals);
void services_deinit(struct services *services);
/* Or NULL. */
const struct service *services_find(const struct services *services, int pid);

/* Its processes' values added up; 0 where they are unknown. */
double service_sum(const struct service *service, enum signal signal);
/* Whether the cgroup holds it, in the hierarchy that this text is of. */
bool service_is_within(const struct service *service, enum signal_text hierarchy,
		       const char *cgroup);
