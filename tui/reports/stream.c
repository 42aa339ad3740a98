#include "tui/reports/stream.h"

#include "core/query/keys.h"

static unsigned keys_for(const struct session *session, const struct sampled_event *event)
{
	return KEY_BIT(session_stack_key(session)) | (event->has_data_address ? DATA_KEYS : 0) |
	       (event_is_of_waits(event) ? CALLER_KEYS : 0);
}

bool stream_prepare(struct session *session, const struct span *span)
{
	bool missing = false;

	array_each(interval, &span->intervals) {
		array_each(entry, &(*interval)->events) {
			const struct query query = { &(struct span){ { interval, 1, 1 } },
						     entry->event, &(struct scope){},
						     keys_for(session, entry->event),
						     .children = true };

			missing |= session_prepare(session, &query);
		}
	}
	return missing;
}

void stream_add(struct encoder *encoder, struct session *session, const struct selection *selection,
		const struct span *span, struct message *out)
{
	const struct source *source = session_source(session);
	CLEANUP(notice_list_deinit) struct notice_list notices = {};
	struct header_contents header = { source->host, source_measured_target(source),
					  .capture = session_capture(session),
					  .selection = selection, .notices = &notices };

	header.events = session_events(session, &header.event_count);
	notices_read(session_notices(session), &notices);
	array_each(interval, &span->intervals)
		encoder_add(encoder, &header, *interval, out);
}
