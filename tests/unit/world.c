#include "tests/unit/world.h"

#include "core/base/clock.h"
#include "core/query/cpu_time.h"
#include "core/symbols/builder.h"
#include "tests/unit/unit.h"

const struct sampled_event clock_event = { "cpu-clock", WEIGHT_CPU_TIME, .presume_idle = true };
const struct sampled_event fault_event = { "page-faults", WEIGHT_COUNT, .has_data_address = true };

struct image {
	enum dso_kind kind;
};

static struct image *open_image(UNUSED struct image_provider *provider, const struct image_use *use)
{
	return mem_copy(&(struct image){ use->kind }, sizeof(struct image));
}

static void see_image(UNUSED struct image *image, UNUSED const struct image_use *use)
{
}

static void close_image(struct image *image)
{
	free(image);
}

static bool refresh_image(UNUSED struct image *image)
{
	return false;
}

static struct symbols *load_image(struct image *image, UNUSED bool with_variables)
{
	static const char *const names[] = { "alpha", "beta", "gamma" };
	const uint64_t base = image->kind == DSO_KERNEL ? KERNEL_BASE : 0;
	struct symbols *symbols = NEW(struct symbols);

	*symbols = (struct symbols){ 1, symtab_create(), symtab_create(), .origin = "made up",
				     .opaque = image->kind == DSO_UNKNOWN };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		symtab_add(symbols->functions,
			   &(struct new_symbol){ base + (i + 1) * FUNCTION_SIZE, FUNCTION_SIZE,
						 names[i], .idle = base && i == 0 });
	symtab_add(symbols->variables, &(struct new_symbol){ 0x4000, 0x1000, .name = "counter" });
	symtab_finish(symbols->functions);
	symtab_finish(symbols->variables);
	return symbols;
}

struct world *world_create(void)
{
	struct world *world = NEW(struct world);

	world->source.live = true;
	world->provider = (struct image_provider){ open_image, see_image, close_image, load_image,
						   .refresh = refresh_image };
	for (int cpu = 0; cpu < 4; cpu++) {
		cpuset_add(&world->topology.cpus, cpu);
		array_push(&world->topology.places,
			   (struct cpu_place){ .socket = cpu / 2, .core = cpu % 2 });
	}
	loader_init(&world->loader);
	order_init(&world->order);
	aggregator_init(&world->aggregator, &world->source, &world->provider, &world->loader,
			&world->order);
	world_put(world, (struct record){ RECORD_MMAP, KERNEL_PID,
					  .map = { KERNEL_BASE, UINT64_MAX, 0, MAPPING_EXEC,
						   .path = "[kernel]" } });
	return world;
}

void world_destroy(struct world *world)
{
	assert_true(loader_deinit(&world->loader));
	span_deinit(&world->span);
	aggregator_deinit(&world->aggregator);
	order_deinit(&world->order);
	array_free(&world->topology.places);
	free(world);
}

void world_put(struct world *world, struct record record)
{
	record.time = ++world->time;
	record.cpu = world->cpu;
	world->order.sink.put(&world->order.sink, &record);
}

void world_map(struct world *world, int pid, uint64_t start, const char *path, uint64_t inode)
{
	world_put(world, (struct record){ RECORD_MMAP, pid, pid,
					  .map = { start,
						   start + 0x1000,
						   0,
						   MAPPING_EXEC,
						   path,
						   { .inode = inode } } });
}

void world_exec(struct world *world, int pid, const char *name)
{
	world_put(world, (struct record){ RECORD_EXEC, pid, pid, .name = name });
}

void world_fork(struct world *world, int parent, int pid, int tid)
{
	world_put(world, (struct record){ RECORD_FORK, pid, tid, .parent = { parent, parent } });
}

static struct record sample_at(int pid, uint64_t ip)
{
	return (struct record){ RECORD_SAMPLE, pid, pid,
				.sample = { &clock_event, ip, MILLISECOND, .count = 1,
					    .mode = ip >= KERNEL_BASE ? MODE_KERNEL : MODE_USER } };
}

void world_sample(struct world *world, int pid, uint64_t ip, unsigned count)
{
	while (count--)
		world_put(world, sample_at(pid, ip));
}

void world_kernel_stack(struct world *world, int pid, unsigned count, const uint64_t *offsets)
{
	struct record record = sample_at(pid, KERNEL_BASE + offsets[0]);
	uint64_t chain[16];

	for (; *offsets; offsets++)
		chain[record.sample.kernel_depth++] = KERNEL_BASE + *offsets;
	record.sample.callchain = chain;
	record.sample.has_stack = true;
	while (count--)
		world_put(world, record);
}

static void load_symbols(struct world *world)
{
	errand_send(errand_create(&world->loader, ERRAND_ECHO, NULL));
	for (bool done = false; !done;) {
		queue_wait(&world->loader.answers);

		struct errand *errand = queue_pop(&world->loader.answers);

		done = errand->kind == ERRAND_ECHO;
		if (errand->symbols)
			dso_set_symbols(errand->dso, TAKE(errand->symbols));
		errand_destroy(errand);
	}
}

struct interval *world_seal(struct world *world)
{
	for (const struct record *record; (record = order_peek(&world->order, UINT64_MAX));) {
		assert_true(aggregator_apply(&world->aggregator, record, true));
		order_pop(&world->order);
	}
	world->time = world->aggregator.builder.interval->start + SECOND;

	struct interval *interval =
		aggregator_seal(&world->aggregator, world->time,
				&(struct source_report){ .topology = &world->topology });

	load_symbols(world);
	cpu_time_assign(interval);
	array_push(&world->span.intervals, interval);
	return interval;
}

struct query world_query(struct world *world, unsigned keys)
{
	static const struct scope everything;

	return (struct query){ &world->span, &clock_event, &everything, .keys = keys };
}

char *table_text(const struct table *table)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	array_each(row, &table->rows) {
		const char *separator = row == table->rows.items ? "" : " ";

		for (enum key key = 0; key < KEY_COUNT; key++) {
			autofree char *value =
				table->query.keys & KEY_BIT(key) ? row_text(row, key, true) : NULL;

			if (value) {
				fprintf(out, "%s%s", separator, value);
				separator = "/";
			}
		}
		fprintf(out, "=%llu", (unsigned long long)row->self.samples);
	}
	fclose(out);
	return text;
}

void assert_rows(const struct query *query, const char *expected)
{
	struct table table;

	table_init(&table, query);

	autofree char *text = table_text(&table);

	table_deinit(&table);
	assert_string_equal(text, expected);
}

void world_expect(struct world *world, unsigned keys, const char *expected)
{
	world_seal(world);

	const struct query query = world_query(world, keys);

	assert_rows(&query, expected);
}
