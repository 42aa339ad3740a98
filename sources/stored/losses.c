#include "sources/stored/losses.h"

#include "core/base/numbers.h"
#include "core/base/timestamp.h"

#include <errno.h>
#include <inttypes.h>

enum {
	MOST_NAMED = 3, /* of each kind; the rest are counted in one more notice */
	MOST_COUNTED = 1000,
};

/*
 * The topic is unique to the loss. A piece that is cut from a recording stores its notices, and
 * they then take the place of those that are made anew.
 */
static void post(struct losses *losses, enum notice_level level, unsigned count, const char *topic,
		 const char *plural, const char *text)
{
	if (count <= MOST_NAMED)
		notices_post(losses->notices, level, topic, "%s", text);
	else if (count == MOST_NAMED + 1)
		notices_post(losses->notices, level, plural, "%s", text);
	else if (count > MOST_NAMED + MOST_COUNTED)
		notices_post(losses->notices, level, plural, "over %d more %s", MOST_COUNTED,
			     plural);
	else
		notices_post(losses->notices, level, plural, "%u more %s; the last: %s",
			     count - MOST_NAMED, plural, text);
}

/* To be freed. */
static char *describe_time(struct missing_time lost)
{
	if (lost.from && lost.to)
		return mem_printf("%s from %s to %s",
				  missing_time_is_known(lost)
					  ? number_duration(clock_seconds(lost.to - lost.from)).text
					  : "an unknown time,",
				  timestamp_text(lost.from).text, timestamp_text(lost.to).text);
	if (lost.from || lost.to)
		return mem_printf("what came %s %s", lost.from ? "after" : "before",
				  timestamp_text(lost.from ?: lost.to).text);
	return mem_strdup("a part");
}

void losses_note_gap(struct losses *losses, enum gap_cause cause, struct missing_time lost)
{
	static const char *const causes[GAP_CAUSE_COUNT] = {
		[GAP_NOT_RECORDING] = "ptop was not recording",
		[GAP_DISK_FULL] = "the disk was full",
		[GAP_DISK_STALLED] = "the disk had stalled",
		[GAP_WRITE_FAILED] = "the recording could not be written",
		[GAP_DAMAGE] = "the recording was damaged",
	};

	if (losses->gaps[cause] > MOST_NAMED + MOST_COUNTED)
		return;

	autofree char *time = describe_time(lost);
	autofree char *text = mem_printf("%s: no samples for %s", causes[cause], time);
	autofree char *topic = mem_printf("gap at %" PRIu64, lost.from / SECOND);
	autofree char *plural = mem_printf("gaps where %s", causes[cause]);

	post(losses, cause == GAP_NOT_RECORDING ? NOTICE_HINT : NOTICE_WARNING,
	     ++losses->gaps[cause], topic, plural, text);
}

bool losses_note_flaw(struct losses *losses, const struct flaw *flaw, struct missing_time lost)
{
	const bool is_cut = flaw->kind == FLAW_CUT;

	if ((is_cut ? losses->cuts : losses->damages) > MOST_NAMED + MOST_COUNTED ||
	    idmap_put(&losses->known, hash_text(flaw->offset, flaw->name))->number++)
		return false;

	autofree char *time = describe_time(lost);
	autofree char *what = mem_printf("%s at byte %" PRIu64,
					 is_cut			     ? "cut short"
					 : flaw->kind == FLAW_DAMAGE ? "damaged"
								     : "unreadable",
					 flaw->offset);
	autofree char *cause = is_cut ? mem_strdup("") : mem_printf(" (%s)", flaw->cause.text);
	autofree char *topic = mem_printf("%s is %s", flaw->name, what);
	autofree char *text = lost.from && lost.from == lost.to
				      ? mem_printf("%s; no samples are lost%s", topic, cause)
				      : mem_printf("%s; %s is missing%s", topic, time, cause);

	if (!*losses->first.text && flaw->kind == FLAW_REFUSED)
		losses->first = flaw->cause;
	else if (!*losses->first.text)
		error_set(&losses->first, "it has no whole interval: %s%s", topic, cause);
	if (is_cut)
		post(losses, NOTICE_WARNING, ++losses->cuts, topic, "files are cut short", text);
	else
		post(losses, NOTICE_BLOCKER, ++losses->damages, topic, "places are damaged", text);
	return true;
}

void losses_note_unreadable(struct losses *losses, const char *name)
{
	const bool is_gone = errno == ENOENT;
	autofree char *text = is_gone ? mem_printf("%s was deleted before it could be read", name)
				      : mem_printf("cannot read %s: %m", name);

	if (idmap_put(&losses->known, hash_text(UINT64_MAX, name))->number++)
		return;
	if (!*losses->first.text)
		error_set(&losses->first, "%s", text);
	post(losses, is_gone ? NOTICE_WARNING : NOTICE_BLOCKER, ++losses->unreadable, name,
	     is_gone ? "files were deleted" : "files cannot be read", text);
}

void losses_deinit(struct losses *losses)
{
	idmap_deinit(&losses->known);
}
