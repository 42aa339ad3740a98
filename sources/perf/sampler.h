/* Samples events, and follows the tasks and mappings that give the samples their meaning. */
#pragma once

#include "core/model/source.h"
#include "sources/perf/channel.h"
#include "sources/perf/target.h"

struct sampler_request {
	const struct capture *capture;		   /* with its events and rate filled in */
	const struct sampled_event *const *events; /* one for each sampled event */
	const struct target *target;
	bool all_tasks_sampled; /* though the target is by task: the caller picks its samples out */
	bool all_tasks_followed;
	const struct cpuset *online;
	int epoll_fd;
};

struct sampler;

/* Borrows the target. If that is by task, nothing is sampled until threads are attached. */
struct sampler *sampler_open(const struct sampler_request *request, struct error *error);
void sampler_close(struct sampler *sampler);
/* Whether its events would open, for when there is no thread to attach yet. */
bool sampler_try(struct sampler *sampler, struct error *error);
/* errno is ESRCH if the thread has gone. */
bool sampler_attach(struct sampler *sampler, const struct target_task *task, struct error *error);
/* Whether any event is sampled by time on each task, and the fewest samples of such a one. */
bool sampler_times_tasks(const struct sampler *sampler, uint64_t *samples);
/* Samples those events on each CPU instead, so that the caller has to pick its samples out. */
bool sampler_time_cpus(struct sampler *sampler, struct error *error);
/* Frees the descriptors of attached threads that have exited. */
void sampler_prune(struct sampler *sampler);
/* Adds the CPUs whose events died when they went offline. */
void sampler_find_dead(const struct sampler *sampler, struct cpuset *dead);

/* In this order: then every change that came before a sample has been given by its time. */
void sampler_read_changes(struct sampler *sampler, uint64_t now, struct channel_reader *reader);
void sampler_read_samples(struct sampler *sampler, uint64_t now, struct channel_reader *reader);
