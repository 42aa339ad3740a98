/* The kernel's code: which addresses are a module's or a BPF program's, and their names. */
#pragma once

#include "sources/symbolize/kernel/modules.h"
#include "sources/symbolize/kernel/programs.h"

#include <pthread.h>

struct kernel {
	pthread_mutex_t lock;
	struct programs programs;
	bool programs_unmapped; /* another thread than the collector has added some */
	char *anchor;		/* of a recording; set at most once */
	uint64_t anchor_address;

	struct {
		struct modules modules;
		int uevents; /* their count moves when a module comes or goes */
		uint64_t uevent_count, last_read, last_poll;
	} collector;

	struct {
		struct kernel_tables tables;
		uint64_t read_time; /* when kallsyms was last read; 0 if never */
		int error;
	} loader;

	/* Set once, by the loader, before any other thread has a resolver that leads here. */
	struct {
		bool tried;
		struct kernel_names *names;
		uint64_t text_start, text_end, idle_start, idle_end;
	} resolver;
};

struct kernel *kernel_create(void);
void kernel_destroy(struct kernel *kernel);

/* On the collector. See symbolizers.h. */
void kernel_poll(struct kernel *kernel, uint64_t since, bool announced, struct record_sink *sink);
void kernel_note_code(struct kernel *kernel, const struct perf_kernel_code *code,
		      struct record_sink *sink);
void kernel_note_anchor(struct kernel *kernel, const char *symbol, uint64_t address);
