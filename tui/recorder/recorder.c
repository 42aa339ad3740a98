#include "tui/recorder/recorder.h"

#include <sys/resource.h>

#define LONGEST_SEGMENT (3600 * SECOND)

enum {
	FEWEST_SEGMENTS = 16, /* in a full folder, so that deleting one costs little */
	LARGEST_QUEUE = 8 << 20,
};

struct recorder {
	struct recorder_options options;
	uint64_t segment_length, segment_size;
	struct folder *folder; /* until the writer takes it */
	struct writer *writer;
	struct encoder *encoder;

	uint64_t segment; /* the newest one's number in this run */
	bool is_open;
	uint64_t start, end, size; /* of that segment */
};

struct recorder *recorder_open(const struct recorder_options *options, struct error *error)
{
	const uint64_t length =
		MAX(MIN(options->keep / FEWEST_SEGMENTS, LONGEST_SEGMENT), options->refresh);
	struct folder *folder = folder_open(
		options->path, &(struct folder_limits){ options->keep, options->max_size, length },
		error);
	struct rlimit file_size = { RLIM_INFINITY, RLIM_INFINITY };

	if (!folder)
		return NULL;
	getrlimit(RLIMIT_FSIZE, &file_size);

	struct recorder *recorder = NEW(struct recorder);

	*recorder = (struct recorder){
		.options = *options,
		.segment_length = length,
		.segment_size = MIN(options->max_size / FEWEST_SEGMENTS, file_size.rlim_cur / 2),
		.folder = folder,
		.encoder = encoder_create(true),
	};
	return recorder;
}

static void end_segment(struct recorder *recorder, struct segment_part *part)
{
	encoder_end_file(recorder->encoder, &part->packets);
	recorder->is_open = false;
}

static void finish_segment(struct recorder *recorder)
{
	struct segment_part part = { .segment = recorder->segment, .end = recorder->end };

	end_segment(recorder, &part);
	writer_put(recorder->writer, &part);
}

static void add_interval(struct recorder *recorder, struct session *session,
			 const struct selection *selection, struct interval *interval)
{
	const enum gap_cause refusal = writer_refusal(recorder->writer);

	if (writer_has_lost(recorder->writer, recorder->segment)) {
		encoder_abandon_file(recorder->encoder, GAP_WRITE_FAILED);
		recorder->is_open = false;
	}
	if (refusal) {
		encoder_note_gap(recorder->encoder, refusal);
		return;
	}
	/* After a long gap. */
	if (recorder->is_open && interval->start >= recorder->start + recorder->segment_length)
		finish_segment(recorder);

	struct segment_part part = {
		.segment = recorder->segment += !recorder->is_open,
		.is_first = !recorder->is_open,
		.wall_start = interval->start + interval->wall_offset,
		.end = interval->end,
	};

	if (part.is_first) {
		recorder->is_open = true;
		recorder->start = interval->start;
		recorder->size = 0;
	}
	stream_add(recorder->encoder, session, selection, &(struct span){ { &interval, 1, 1 } },
		   &part.packets);
	recorder->end = interval->end;
	recorder->size += part.packets.bytes.count;
	if (recorder->size >= recorder->segment_size ||
	    recorder->end + recorder->options.refresh / 2 >=
		    recorder->start + recorder->segment_length)
		end_segment(recorder, &part);
	writer_put(recorder->writer, &part);
}

void recorder_add(struct recorder *recorder, struct session *session,
		  const struct selection *selection, const struct span *span)
{
	if (!recorder->writer)
		recorder->writer = writer_start(TAKE(recorder->folder), recorder->options.path,
						MIN(recorder->options.max_size / 4, LARGEST_QUEUE));
	array_each(interval, &span->intervals)
		add_interval(recorder, session, selection, *interval);
}

enum writer_end recorder_close(struct recorder *recorder)
{
	if (recorder->is_open)
		finish_segment(recorder);

	const enum writer_end end = recorder->writer ? writer_stop(recorder->writer) : WRITER_DONE;

	if (recorder->folder)
		folder_close(recorder->folder);
	encoder_destroy(recorder->encoder);
	free(recorder);
	return end;
}
