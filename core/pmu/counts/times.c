#include "core/pmu/counts/times.h"

#include <math.h>

static double increase(uint64_t before, uint64_t after)
{
	return (double)(after - MIN(before, after));
}

static void update_shares(struct cpu_clock *clock, const struct mode_times *ticks, double stolen)
{
	const double all = (double)(ticks->user + ticks->system) + stolen;

	if (ticks->user + ticks->system == 0)
		return;
	clock->user_share = (double)ticks->user / all;
	clock->system_share = (double)ticks->system / all;
	clock->guest_share = (double)MIN(ticks->guest, ticks->user) / all;
}

static double guest_part(double user, const struct mode_times *ticks)
{
	return round(user * (double)MIN(ticks->guest, ticks->user) / (double)MAX(ticks->user, 1));
}

void cpu_clock_start(struct cpu_clock *clock, const struct cpu_account *account, uint64_t now)
{
	*clock = (struct cpu_clock){ .account = *account, .time = now };
	update_shares(clock, &account->modes, 0);
}

/*
 * Elapsed minus idle time is right in the long run, but off by up to a tick, which is a tenth of a
 * short interval. The sampled user and system ticks are steady, but miss work that runs between
 * timer ticks. So busy time is the sampled time, clamped to within a tick of the non-idle time, and
 * the difference is carried to the next interval.
 */
void cpu_clock_advance(struct cpu_clock *clock, const struct cpu_account *account, uint64_t now)
{
	const double span = increase(clock->time, now),
		     idle = increase(clock->account.idle, account->idle);
	const struct mode_times ticks = mode_times_since(&clock->account.modes, &account->modes);
	const double stolen = increase(clock->account.stolen, account->stolen);
	const double sampled = (double)(ticks.user + ticks.system) + stolen;
	const double due = span - idle + clock->owed;
	const double likeliest = idle == 0 && sampled > 0 ? span : sampled;
	const double busy = CLAMP(CLAMP(likeliest, due - TICK, due + TICK), 0, span);

	clock->owed = CLAMP(due - busy, -(double)TICK, (double)TICK);
	clock->busy = round(busy);
	clock->iowait = MIN(increase(clock->account.iowait, account->iowait), span - clock->busy);
	clock->stolen = MIN(stolen, span);
	clock->interrupt_part = increase(clock->account.interrupts, account->interrupts) /
				(double)MAX(ticks.system, 1);
	clock->account = *account;
	clock->time = now;
	update_shares(clock, &ticks, stolen);
}

void cpu_clock_fill_row(const struct cpu_clock *clock, struct count *row)
{
	row[COLUMN_BUSY] = count_exact(clock->busy);
	row[COLUMN_USER] = count_exact(floor(clock->busy * clock->user_share));
	row[COLUMN_SYSTEM] = count_exact(floor(clock->busy * clock->system_share));
	row[COLUMN_GUEST] = count_exact(floor(clock->busy * clock->guest_share));
	row[COLUMN_IOWAIT] = count_exact(clock->iowait);
	row[COLUMN_STEAL] = count_exact(clock->stolen);
	row[COLUMN_INTERRUPTS] =
		count_exact(floor(row[COLUMN_SYSTEM].value * MIN(clock->interrupt_part, 1)));
}

void cpu_clock_guess_modes(const struct cpu_clock *clock, double user_share, struct count *row)
{
	const double busy = row[COLUMN_BUSY].value, cpu_busy = MAX(clock->busy, busy);
	const double most_user = cpu_busy * (1 - clock->system_share) + TICK;
	const double most_system = cpu_busy * (1 - clock->user_share) + TICK;
	const double user = round(CLAMP(busy * user_share, busy - most_system, most_user));

	if (!row[COLUMN_BUSY].counted)
		return;
	row[COLUMN_USER] = count_exact(user);
	row[COLUMN_SYSTEM] = count_exact(busy - user);
	row[COLUMN_USER].estimated = row[COLUMN_SYSTEM].estimated = busy > 0;
}

void times_share(const struct mode_times *seen, const struct mode_times *otherwise,
		 struct count *row)
{
	const struct mode_times *ratio = seen->user + seen->system ? seen : otherwise;
	const double busy = row[COLUMN_BUSY].value;
	const double system =
		round(busy * (double)ratio->system / (double)MAX(ratio->user + ratio->system, 1));

	row[COLUMN_USER] = count_exact(busy - system);
	row[COLUMN_SYSTEM] = count_exact(system);
	row[COLUMN_GUEST] = count_exact(guest_part(busy - system, ratio));
	row[COLUMN_USER].estimated = row[COLUMN_SYSTEM].estimated = row[COLUMN_BUSY].estimated;
}

void times_divide(double busy, const struct mode_times *seen, struct mode_times *last,
		  struct count *row)
{
	const double ticks = (double)(seen->user + seen->system);
	const bool adds_up = fabs(ticks - busy) <= busy / 4 + 3 * TICK;
	struct count user = { .missed = (float)busy }, system = user;

	if (adds_up && ticks > 0)
		*last = *seen;
	if (busy == 0) {
		user = system = count_exact(0);
	} else if (adds_up && last->user + last->system) {
		user = system = (struct count){ .covered = (float)busy, .counted = true };
		user.value = round(busy * (double)last->user / (double)(last->user + last->system));
		system.value = busy - user.value;
	}
	count_add(&row[COLUMN_USER], &user);
	count_add(&row[COLUMN_SYSTEM], &system);
	user.value = guest_part(user.value, last);
	count_add(&row[COLUMN_GUEST], &user);
}
