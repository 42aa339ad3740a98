/* Which samples a view is about. */
#pragma once

#include "core/base/stringset.h"
#include "core/model/record.h"
#include "core/topology/cpuset.h"

struct dso;

/* A zeroed scope lets everything through. It borrows what it points to. */
struct scope {
	const struct cpuset *cpus;
	uint64_t dso;	   /* a serial */
	uint64_t program;  /* that DSO's match id */
	bool any_version;  /* the DSO, and a query's relative, stand for their other versions too */
	uint64_t function; /* an id */
	bool one_process, one_thread;
	int pid, tid;
	const char *comm, *cgroup;
	enum wait_reason reason;
	bool hide_kernel, hide_user;
	/* By whole name, as for --comms, --dsos and --symbols. */
	const struct stringset *comms, *dsos, *symbols;
};

void scope_narrow_to_dso(struct scope *scope, const struct dso *dso);
bool scope_takes_dso(const struct scope *scope, const struct dso *dso);
