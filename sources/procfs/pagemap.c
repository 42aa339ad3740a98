#include "sources/procfs/pagemap.h"

#include "core/base/worker.h"
#include "sources/procfs/locked.h"

#include <fcntl.h>

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

struct pagemap_job {
	struct job job;
	int pid;
	size_t count;
	struct page_run runs[];
};

static struct pagemap_job *job_of(const struct job *job)
{
	return CONTAINER_OF(job, struct pagemap_job, job);
}

/* Memory that has only been read is the kernel's page of zeros, which is not exclusive. */
static bool entry_is_own(uint64_t entry)
{
	return !(entry & PAGE_OF_FILE) &&
	       (entry & PAGE_SWAPPED || (entry & PAGE_PRESENT && entry & PAGE_EXCLUSIVE));
}

static bool run_is_own(int fd, const struct page_run *run)
{
	autofree uint64_t *entries = mem_alloc(run->count, sizeof(*entries));
	const size_t size = run->count * sizeof(*entries);
	bool own =
		pread(fd, entries, size, (off_t)(run->first * sizeof(*entries))) == (ssize_t)size;

	for (size_t i = 0; own && i < run->count; i++)
		own = entry_is_own(entries[i]);
	return own;
}

static void check(struct job *base, const _Atomic(bool) *cancelled)
{
	struct pagemap_job *job = job_of(base);
	autofree char *path = mem_printf("/proc/%d/pagemap", job->pid);
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);

	for (size_t i = 0; fd >= 0 && i < job->count && !*cancelled; i++)
		job->runs[i].is_own = run_is_own(fd, &job->runs[i]);
}

static void destroy(struct job *job)
{
	free(job_of(job));
}

static char *describe(const struct job *job)
{
	return process_describe(job_of(job)->pid);
}

void pagemap_check(int pid, struct page_runs *runs)
{
	static const struct job_ops ops = { check, destroy, describe };
	const size_t size = runs->all.count * sizeof(*runs->all.items);
	struct pagemap_job *job = mem_alloc(1, sizeof(*job) + size);

	job->job.ops = &ops;
	job->pid = pid;
	job->count = runs->all.count;
	memcpy(job->runs, runs->all.items, size);
	if (!locked_call(&job->job, pid, PROC_MMAP_LOCK))
		return;
	memcpy(runs->all.items, job->runs, size);
	free(job);
}
