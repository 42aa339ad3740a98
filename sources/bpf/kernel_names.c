#include "sources/bpf/kernel_names.h"

#include "sources/bpf/loader.h"

#include "sources/bpf/kernel_names.skel.h"

#include <bpf/bpf.h>
#include <pthread.h>

struct kernel_names {
	pthread_mutex_t lock; /* of the program's one query */
	struct kernel_names_bpf *bpf;
};

struct kernel_names *kernel_names_open(void)
{
	if (!loader_prepare_plain(&(struct error){}))
		return NULL;

	struct kernel_names *names = NEW(struct kernel_names);

	*names = (struct kernel_names){ PTHREAD_MUTEX_INITIALIZER,
					kernel_names_bpf__open_and_load() };
	/* %pS ignores kptr_restrict, but a look-up by name obeys it just as /proc/kallsyms does. */
	if (!names->bpf || !kernel_names_address(names, "_stext"))
		kernel_names_close(TAKE(names));
	return names;
}

void kernel_names_close(struct kernel_names *names)
{
	if (names)
		kernel_names_bpf__destroy(names->bpf);
	free(names);
}

/* If the program does not run, the query stays as it is, which is no answer. */
static void ask(struct kernel_names *names, struct address_query *query)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	pthread_mutex_lock(&names->lock);
	names->bpf->bss->query = *query;
	bpf_prog_test_run_opts(bpf_program__fd(names->bpf->progs.look_up_symbol), &options);
	*query = names->bpf->bss->query;
	pthread_mutex_unlock(&names->lock);
}

/* The answer reads "ext4_read_folio+0x1c/0xa0 [ext4]", or is the bare address. */
bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol)
{
	struct address_query query = { .address = address };

	ask(names, &query);
	memcpy(symbol->name, query.text, sizeof(symbol->name));

	char *at = strstr(symbol->name, "+0x");

	if (!at)
		return false;
	*at = '\0';
	symbol->start = address - strtoull(at + 1, &at, 16);
	if (*at != '/')
		return false;
	symbol->end = symbol->start + strtoull(at + 1, &at, 16);
	symbol->module = *at == ' ' ? at + 1 : NULL;
	return address < symbol->end;
}

uint64_t kernel_names_address(struct kernel_names *names, const char *name)
{
	struct address_query query = {};

	snprintf(query.text, sizeof(query.text), "%s", name);
	ask(names, &query);
	return query.address;
}
