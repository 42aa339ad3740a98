#include "sources/live/churn.h"

#include "sources/live/instruments.h"

/* An exit loses half a sample on average, so this is a twentieth of the time. */
enum {
	MANY_EXITS = 32,
	SAMPLES_AN_EXIT = 10,
};

static void answer(struct instruments *instruments)
{
	struct error error;

	/* Other processes' stacks are not ours to copy. */
	if (!instruments->may_watch_all || instruments->capture.stacks != STACKS_NONE) {
		notices_post(
			instruments->notices, NOTICE_WARNING, CHURN_TOPIC,
			"brief processes and threads get too few samples: raise the rate, or %s",
			instruments->may_watch_all ? "watch a cgroup with -G" : "run `sudo ptop`");
		return;
	}
	instruments->picks_samples = true;
	if (!sampler_time_cpus(instruments->sampler, &error))
		notices_post(instruments->notices, NOTICE_BLOCKER, CHURN_TOPIC, "%s", error.text);
}

void churn_follow(struct instruments *instruments, unsigned exits)
{
	struct churn *churn = &instruments->churn;
	uint64_t samples;

	if (churn->answered || !sampler_times_tasks(instruments->sampler, &samples))
		return;

	const uint64_t recent = samples - churn->earlier_samples;

	churn->exits += exits;
	if (churn->exits >= MAX(recent / SAMPLES_AN_EXIT, MANY_EXITS)) {
		churn->answered = true;
		answer(instruments);
	} else if (recent > MANY_EXITS * SAMPLES_AN_EXIT) {
		*churn = (struct churn){ .earlier_samples = samples };
	}
}
