#include "core/store/header.h"

#include "core/store/columns.h"
#include "core/store/fields.h"

enum stream_header_field {
	HEADER_HOST = 1,
	HEADER_TARGET,
	HEADER_TOPOLOGY,
	HEADER_CAPTURE,
	HEADER_SELECTION,
	HEADER_NOTICE,
	HEADER_FIELD_COUNT
};

enum topology_field {
	TOPOLOGY_CPUS = 1, /* both are bitmaps */
	TOPOLOGY_PRESENT,
	TOPOLOGY_NODES, /* this and the rest: each CPU's less that of the one before it */
	TOPOLOGY_FIELD_COUNT = TOPOLOGY_NODES + 7
};

enum capture_field {
	CAPTURE_SAMPLED = 1,
	CAPTURE_COUNTED,
	CAPTURE_STACKS,
	CAPTURE_OFF_CPU,
	CAPTURE_BY_THREAD,
	CAPTURE_DATA_ADDRESSES,
	CAPTURE_OVERCOMMITS,
	CAPTURE_FIELD_COUNT
};

enum sampled_field {
	SAMPLED_NAME = 1,
	SAMPLED_FREQUENCY,
	SAMPLED_PERIOD,
	SAMPLED_KEEPS_PAGES,
	SAMPLED_FIELD_COUNT
};

enum notice_field {
	NOTICE_FIELD_LEVEL = 1,
	NOTICE_FIELD_TOPIC,
	NOTICE_FIELD_TEXT,
	NOTICE_FIELD_COUNT
};

/* In these tables the index is the stored number. New ones go at the end. */
static const uint8_t stored_stacks[] = { STACKS_NONE, STACKS_FRAME_POINTERS, STACKS_DWARF };
static const uint8_t stored_levels[] = { NOTICE_ASIDE, NOTICE_HINT, NOTICE_WARNING,
					 NOTICE_BLOCKER };
static const size_t stored_ids[TOPOLOGY_FIELD_COUNT - TOPOLOGY_NODES] = {
	offsetof(struct cpu_place, node),	 offsetof(struct cpu_place, socket),
	offsetof(struct cpu_place, die),	 offsetof(struct cpu_place, cluster),
	offsetof(struct cpu_place, cache),	 offsetof(struct cpu_place, core),
	offsetof(struct cpu_place, cache_level),
};

_Static_assert(COUNT_OF(stored_levels) == NOTICE_LEVEL_COUNT, "each level has a stored number");
_Static_assert(COUNT_OF(stored_ids) * sizeof(int) == sizeof(struct cpu_place),
	       "each id has a field");

static int *id_of(struct cpu_place *place, size_t number)
{
	return (int *)((char *)place + stored_ids[number]);
}

static void encode_cpus(const struct cpuset *cpus, unsigned field, struct message *out)
{
	uint8_t bitmap[CPU_LIMIT / 8] = {};

	cpuset_each(cpu, cpus)
		bitmap[cpu / 8] |= 1 << cpu % 8;
	message_add_bytes(out, field, bitmap, howmany(cpuset_last(cpus) + 1, 8));
}

static void encode_topology(const struct topology *topology, struct message *out)
{
	encode_cpus(&topology->cpus, TOPOLOGY_CPUS, out);
	encode_cpus(&topology->present, TOPOLOGY_PRESENT, out);
	for (size_t i = 0; i < COUNT_OF(stored_ids); i++) {
		struct message list = {};
		int64_t last = 0;

		array_each(place, &topology->places) {
			message_add_signed(&list, *id_of(place, i) - last);
			last = *id_of(place, i);
		}
		nest_list(out, TOPOLOGY_NODES + i, &list);
	}
}

static void encode_capture(const struct capture *capture, struct message *out)
{
	array_each(event, &capture->sampled.all) {
		const struct rate rate = capture_rate(capture, event);
		struct message fields = {};

		message_add_text(&fields, SAMPLED_NAME, event->name);
		message_add_number(&fields, SAMPLED_FREQUENCY, rate.frequency);
		message_add_number(&fields, SAMPLED_PERIOD, rate.period);
		message_add_number(&fields, SAMPLED_KEEPS_PAGES, event->keeps_pages);
		message_nest(out, CAPTURE_SAMPLED, &fields);
	}
	event_names_encode(&capture->counted, CAPTURE_COUNTED, out);
	message_add_number(out, CAPTURE_STACKS, INDEX_OF_STORED(stored_stacks, capture->stacks));
	message_add_number(out, CAPTURE_OFF_CPU, capture->off_cpu);
	message_add_number(out, CAPTURE_BY_THREAD, capture->by_thread);
	message_add_number(out, CAPTURE_DATA_ADDRESSES, capture->data_addresses);
	message_add_number(out, CAPTURE_OVERCOMMITS, capture->overcommits);
}

void header_encode(const struct header_contents *contents, struct message *body)
{
	const size_t notice_count = contents->notices ? contents->notices->all.count : 0;
	struct message part = {};

	message_add_text(body, HEADER_HOST, contents->host);
	message_add_text(body, HEADER_TARGET, contents->target);
	encode_topology(contents->topology, &part);
	message_nest(body, HEADER_TOPOLOGY, &part);
	encode_capture(contents->capture, &part);
	message_nest(body, HEADER_CAPTURE, &part);
	if (contents->selection) {
		columns_encode(contents->selection, contents->topology, &part);
		message_nest(body, HEADER_SELECTION, &part);
	}
	for (size_t i = 0; i < MIN(notice_count, NOTICE_LIMIT); i++) {
		const struct notice *notice = &contents->notices->all.items[i];

		message_add_number(&part, NOTICE_FIELD_LEVEL,
				   INDEX_OF_STORED(stored_levels, notice->level));
		message_add_text(&part, NOTICE_FIELD_TOPIC, notice->topic);
		message_add_text(&part, NOTICE_FIELD_TEXT, notice->text);
		message_nest(body, HEADER_NOTICE, &part);
	}
}

static bool malformed(struct error *error, const char *part)
{
	return error_set(error, "its %s is malformed", part);
}

static bool decode_cpus(struct cpuset *cpus, struct cursor bitmap)
{
	for (size_t cpu = 0; cpu < MIN(bitmap.left * 8, CPU_LIMIT); cpu++)
		if (bitmap.at[cpu / 8] >> cpu % 8 & 1)
			cpuset_add(cpus, (int)cpu);
	return bitmap.left <= CPU_LIMIT / 8;
}

/* Every CPU gets a place, whatever the lists hold. */
static bool decode_topology(struct topology *topology, struct cursor message, struct error *error)
{
	static const struct cpu_place unknown = { .ids = { -1, -1, -1, -1, -1, -1 } };
	struct message_field fields[TOPOLOGY_FIELD_COUNT];

	if (!message_parse(message, fields, COUNT_OF(fields)))
		return malformed(error, "topology");

	bool fits = decode_cpus(&topology->cpus, fields[TOPOLOGY_CPUS].bytes) &&
		    decode_cpus(&topology->present, fields[TOPOLOGY_PRESENT].bytes);

	for (int cpu = cpuset_last(&topology->cpus); cpu >= 0; cpu--)
		array_push(&topology->places, unknown);
	for (size_t i = 0; i < COUNT_OF(stored_ids); i++) {
		struct cursor list = fields[TOPOLOGY_NODES + i].bytes;
		uint64_t id = 0;

		for (size_t cpu = 0; list.left && cpu < CPU_LIMIT; cpu++) {
			if (cpu == topology->places.count)
				array_push(&topology->places, unknown);
			id += (uint64_t)cursor_signed(&list);
			*id_of(&topology->places.items[cpu], i) = (int)id;
		}
		fits &= !list.left;
	}
	return fits || error_set(error, "its topology has more than %d CPUs", CPU_LIMIT);
}

static bool decode_sampled(struct capture *capture, struct cursor message, struct error *error)
{
	struct message_field fields[SAMPLED_FIELD_COUNT];

	if (!message_parse(message, fields, COUNT_OF(fields)))
		return malformed(error, "list of events");

	const uint64_t frequency = MIN(fields[SAMPLED_FREQUENCY].number, INT_MAX);
	const struct event event = {
		.rate = { frequency, frequency ? 0 : fields[SAMPLED_PERIOD].number },
		.keeps_pages = fields[SAMPLED_KEEPS_PAGES].number,
	};

	return event_name_decode(&capture->sampled, &fields[SAMPLED_NAME], event, error);
}

static bool decode_capture(struct capture *capture, struct cursor message, struct error *error)
{
	struct message_field fields[CAPTURE_FIELD_COUNT];
	bool ok = message_parse(message, fields, COUNT_OF(fields)) ||
		  malformed(error, "list of events");
	const uint64_t stacks = fields[CAPTURE_STACKS].number;

	capture->stacks = stacks < COUNT_OF(stored_stacks) ? stored_stacks[stacks] : STACKS_DWARF;
	capture->off_cpu = fields[CAPTURE_OFF_CPU].number;
	capture->by_thread = fields[CAPTURE_BY_THREAD].number;
	capture->data_addresses = fields[CAPTURE_DATA_ADDRESSES].number;
	capture->overcommits = fields[CAPTURE_OVERCOMMITS].number;
	for (struct message_field field; ok && message_next_field(&message, &field);)
		if (field.tag == CAPTURE_SAMPLED)
			ok = decode_sampled(capture, field.bytes, error);
		else if (field.tag == CAPTURE_COUNTED)
			ok = event_name_decode(&capture->counted, &field, (struct event){}, error);
	return ok;
}

static bool decode_notices(struct notice_list *notices, struct cursor body, struct error *error)
{
	struct message_field fields[NOTICE_FIELD_COUNT];
	size_t count = 0;

	for (struct message_field field; message_next_field(&body, &field);) {
		if (field.tag != HEADER_NOTICE)
			continue;
		if (++count > NOTICE_LIMIT)
			return error_set(error, "it has more than %d notices", NOTICE_LIMIT);
		if (!message_parse(field.bytes, fields, COUNT_OF(fields)))
			return malformed(error, "list of notices");

		const uint64_t level = fields[NOTICE_FIELD_LEVEL].number;
		autofree char *topic = field_name(&fields[NOTICE_FIELD_TOPIC]);
		autofree char *text = field_name(&fields[NOTICE_FIELD_TEXT]);

		notice_list_add(notices,
				level < COUNT_OF(stored_levels) ? stored_levels[level]
								: NOTICE_HINT,
				topic ?: "", "%s", text ?: "");
	}
	return true;
}

static bool decode_parts(struct stream_header *header, struct cursor body, struct error *error)
{
	struct message_field fields[HEADER_FIELD_COUNT];

	if (!message_parse(body, fields, COUNT_OF(fields)))
		return malformed(error, "header");
	header->host = field_name(&fields[HEADER_HOST]);
	header->target = field_name(&fields[HEADER_TARGET]);
	if (!decode_topology(header->topology, fields[HEADER_TOPOLOGY].bytes, error) ||
	    !decode_capture(&header->capture, fields[HEADER_CAPTURE].bytes, error) ||
	    !decode_notices(&header->notices, body, error))
		return false;
	if (!fields[HEADER_SELECTION].bytes.at)
		return true;
	header->selection = columns_decode(fields[HEADER_SELECTION].bytes, header->topology, error);
	return header->selection;
}

struct stream_header *header_decode(struct cursor body, struct error *error)
{
	struct stream_header *header = NEW(struct stream_header);

	header->topology = NEW(struct topology);
	if (!decode_parts(header, body, error))
		header_destroy(TAKE(header));
	return header;
}

void header_destroy(struct stream_header *header)
{
	if (!header)
		return;
	free(header->host);
	free(header->target);
	selection_destroy(header->selection);
	topology_destroy(header->topology);
	capture_deinit(&header->capture);
	notice_list_deinit(&header->notices);
	free(header);
}
