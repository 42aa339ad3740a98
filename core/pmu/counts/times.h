/* Busy, user and system time from the kernel's cputime accounting, which has ticks of 10 ms. */
#pragma once

#include "core/base/clock.h"
#include "core/pmu/counts/layout.h"

/* USER_HZ is 100 on every architecture that has perf events but Alpha. */
#define TICK (10 * MILLISECOND)

/* Nanoseconds. */
struct mode_times {
	uint64_t user, system;
	uint64_t guest; /* a part of user time */
};

static inline struct mode_times mode_times_since(const struct mode_times *before,
						 const struct mode_times *now)
{
	return (struct mode_times){ now->user - MIN(before->user, now->user),
				    now->system - MIN(before->system, now->system),
				    now->guest - MIN(before->guest, now->guest) };
}

/* One CPU's line of /proc/stat, in nanoseconds. */
struct cpu_account {
	struct mode_times modes; /* sampled at each timer tick */
	uint64_t stolen;
	uint64_t idle;	     /* timed exactly, then rounded down to a tick */
	uint64_t iowait;     /* a part of idle time, which can also go down */
	uint64_t interrupts; /* hard and soft: a part of system time */
};

struct cpu_clock {
	struct cpu_account account;
	uint64_t time;
	double busy, iowait, stolen; /* in the last interval */
	double owed;		     /* non-idle time that no interval has been charged yet */
	double user_share, system_share, guest_share;
	double interrupt_part; /* of the last interval's system time */
};

void cpu_clock_start(struct cpu_clock *clock, const struct cpu_account *account, uint64_t now);
void cpu_clock_advance(struct cpu_clock *clock, const struct cpu_account *account, uint64_t now);
/* Sets the row's times to the CPU's in the last interval. */
void cpu_clock_fill_row(const struct cpu_clock *clock, struct count *row);
/*
 * For a target that has only a part of the CPU: estimates the row's user and system time from its
 * busy time and the target's overall share, as far as the whole CPU's times allow.
 */
void cpu_clock_guess_modes(const struct cpu_clock *clock, double user_share, struct count *row);

/*
 * Splits the row's busy time into user and system time, in the ratio of the ticks seen in it. With
 * none it takes the other ratio or else, as the kernel does, calls all of it user time.
 */
void times_share(const struct mode_times *seen, const struct mode_times *otherwise,
		 struct count *row);
/*
 * Splits an exact busy time into the row's user and system time, in the ratio of the ticks seen
 * meanwhile. With no tick it uses the last ratio, which it keeps up to date. If the ticks are far
 * from the busy time, both are marked as missed.
 */
void times_divide(double busy, const struct mode_times *seen, struct mode_times *last,
		  struct count *row);
