#include "core/symbols/loader.h"

#include "core/base/clock.h"

#include <stdatomic.h>

static struct code_reader *reader_of(struct dso *dso)
{
	if (!dso->loader.reader)
		dso->loader.reader = dso->provider->open_code(dso->image, NULL);
	return dso->loader.reader;
}

static void renew_reader(struct dso *dso)
{
	if (dso->loader.reader)
		dso->loader.reader = dso->provider->open_code(dso->image, dso->loader.reader);
}

static void forget(struct dso *dso)
{
	renew_reader(dso);
	dso->provider->forget(dso->image);
	dso->loader.loaded = false;
}

static void load(struct errand *errand)
{
	struct dso *dso = errand->dso;
	const bool is_file = dso->kind == DSO_FILE;

	/* A new debug file may have lines that the old reader lacks. */
	renew_reader(dso);
	dso->loader.with_variables |= is_file && errand->loader->expect_variables;
	errand->symbols = dso->provider->load(dso->image, dso->loader.with_variables);
	dso->loader.loaded = true;
	dso->loader.whole = symtab_is_whole(errand->symbols->functions);
	/* Asking for any line has the DWARF read. */
	if (is_file && errand->loader->expect_lines)
		free(dso->provider->source_line(reader_of(dso), 0));
}

static void visit(struct errand *errand)
{
	struct dso *dso = errand->dso;

	dso->loader.visit_queued = false;
	if (dso->loader.loaded && !dso->provider->refresh(dso->image))
		return;
	/* The news may be that the file has other contents, to which the old lines do not apply. */
	if (dso->loader.loaded && dso->loader.reader)
		dso->provider->close_code(TAKE(dso->loader.reader));
	load(errand);
}

static void build_name_trees(const struct symbols *symbols)
{
	struct symbol none;

	symtab_find_name(symbols->functions, "", &none, 1);
	symtab_find_name(symbols->variables, "", &none, 1);
}

static void perform(struct errand *errand, const _Atomic(bool) *cancelled)
{
	struct dso *dso = errand->dso;

	switch (errand->kind) {
	case ERRAND_VISIT:
		visit(errand);
		break;
	case ERRAND_NAMES:
		if (!dso->loader.whole)
			dso->provider->read_names(dso->image, errand->offsets.items,
						  errand->offsets.count);
		break;
	case ERRAND_VARIABLES:
		dso->loader.with_variables = true;
		load(errand);
		break;
	case ERRAND_RELOAD:
		load(errand);
		break;
	case ERRAND_FORGET:
		forget(dso);
		break;
	case ERRAND_NAME_TREES:
		build_name_trees(errand->symbols);
		break;
	case ERRAND_SOURCE_LINES:
		array_each(line, &errand->source_lines.entries)
			line->pointer = dso->provider->source_line(reader_of(dso), line->key);
		break;
	case ERRAND_LISTING:
		errand->listing =
			dso->provider->annotate(reader_of(dso), errand->symbols, errand->code.start,
						errand->code.end, errand->code.uid);
		break;
	case ERRAND_FETCH:
		errand->fetched = dso->provider->fetch(dso->image, cancelled);
		break;
	case ERRAND_RULES:
		errand->rules = dso->provider->open_rules(dso->image);
		break;
	case ERRAND_ECHO:
		break;
	}
}

static bool has_news(const struct errand *errand)
{
	if (errand->kind == ERRAND_NAMES)
		return atomic_exchange(&errand->dso->loader.name_missed, false);
	return errand->kind != ERRAND_VISIT || errand->symbols;
}

static void run(struct job *job, const _Atomic(bool) *cancelled)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);
	struct loader *loader = errand->loader;

	if (!*cancelled)
		perform(errand, cancelled);
	if (!has_news(errand))
		errand_destroy(errand);
	else
		queue_push(errand->kind == ERRAND_RULES ? &loader->rule_answers : &loader->answers,
			   errand);
}

struct errand *errand_create(struct loader *loader, enum errand_kind kind, struct dso *dso)
{
	struct errand *errand = NEW(struct errand);

	*errand = (struct errand){ { run }, loader, kind, .dso = dso_hold(dso) };
	return errand;
}

void errand_send(struct errand *errand)
{
	struct loader *loader = errand->loader;

	worker_submit(errand->kind == ERRAND_RULES   ? &loader->rule_reader
		      : errand->kind == ERRAND_FETCH ? &loader->fetcher
						     : &loader->reader,
		      &errand->job);
}

void errand_destroy(struct errand *errand)
{
	array_each(line, &errand->source_lines.entries)
		free(line->pointer);
	idmap_deinit(&errand->source_lines);
	array_free(&errand->offsets);
	if (errand->symbols)
		symbols_release(errand->symbols);
	if (errand->listing)
		listing_destroy(errand->listing);
	if (errand->rules)
		cfi_table_destroy(errand->rules);
	dso_release(errand->dso);
	free(errand);
}

void loader_visit(struct loader *loader, struct dso *dso)
{
	if (!atomic_exchange(&dso->loader.visit_queued, true))
		errand_send(errand_create(loader, ERRAND_VISIT, dso));
}

void loader_init(struct loader *loader)
{
	worker_init(&loader->reader, "ptop-loader");
	worker_init(&loader->rule_reader, "ptop-rules");
	worker_init(&loader->fetcher, "ptop-fetcher");
	queue_init(&loader->answers);
	queue_init(&loader->rule_answers);
}

static void discard(struct queue *answers)
{
	for (struct errand *errand; (errand = queue_pop(answers));)
		errand_destroy(errand);
	queue_deinit(answers);
}

bool loader_deinit(struct loader *loader)
{
	const uint64_t patience = 200 * MILLISECOND;

	if (!worker_deinit(&loader->reader, patience) ||
	    !worker_deinit(&loader->rule_reader, patience) ||
	    !worker_deinit(&loader->fetcher, patience))
		return false;
	discard(&loader->answers);
	discard(&loader->rule_answers);
	return true;
}
