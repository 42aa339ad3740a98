#include "sources/symbolize/dwarf/children.h"

#include "core/base/child.h"
#include "core/base/text.h"
#include "core/base/worker.h"
#include "sources/procfs/files.h"
#include "sources/symbolize/dwarf/child/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A child that was costly to start is kept for longer. */
#define IDLE_TIME (30 * SECOND)
#define LONGEST_IDLE_TIME (120 * SECOND)
/* At a low rate, libc has a new address only now and then, and its child is small. */
#define SMALL_MEMORY (16 << 20)
#define LONGEST_SMALL_IDLE_TIME (600 * SECOND)
/* Of the idle children together, apart from the last to expire. */
#define IDLE_MEMORY_LIMIT (UINT64_C(512) << 20)

enum {
	IDLE_LIMIT = 16,
	IDLE_PER_BUSY = 50,
	SMALL_IDLE_PER_BUSY = 10000,
	CHECK_PERIOD_MS = 100,
	SILENCE_LIMIT_MS = 10000,
};

struct dwarf_child {
	const void *owner;
	int pid, socket;
	uint64_t expiry, memory;
	bool closed, silent;
};

__attribute__((constructor)) static void become_child_if_asked(void)
{
	if (child_is(DWARF_CHILD_NAME))
		dwarf_child_main();
}

void dwarf_children_init(struct dwarf_children *children)
{
	*children = (struct dwarf_children){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static struct dwarf_child *start_child(const void *owner)
{
	struct child started;

	/* Nothing sweeps while a finished recording is shown, so then the child ends by itself. */
	if (!child_start(&started, DWARF_CHILD_NAME, SOCK_STREAM,
			 (LONGEST_SMALL_IDLE_TIME + IDLE_TIME) / SECOND))
		return NULL;

	struct dwarf_child *child = NEW(struct dwarf_child);

	*child = (struct dwarf_child){ owner, started.pid, .socket = started.socket };
	return child;
}

/* It needs the lock, as the next two do. */
static void reap(struct dwarf_children *children)
{
	for (size_t i = children->killed.count; i--;)
		if (waitpid(children->killed.items[i], NULL, WNOHANG | __WALL) != 0)
			array_remove(&children->killed, i, 1);
}

static void end_child(struct dwarf_children *children, struct dwarf_child *child)
{
	close(child->socket);
	kill(child->pid, SIGKILL);
	array_push(&children->killed, child->pid);
	free(child);
}

static struct dwarf_child *remove_idle(struct dwarf_children *children, size_t index)
{
	struct dwarf_child *child = children->idle.items[index];

	array_remove(&children->idle, index, 1);
	return child;
}

void dwarf_children_sweep(struct dwarf_children *children)
{
	uint64_t memory = 0;

	pthread_mutex_lock(&children->lock);
	reap(children);
	for (size_t i = children->idle.count, kept = 0; i--;) {
		const struct dwarf_child *child = children->idle.items[i];

		memory += kept ? child->memory : 0;
		if (++kept > IDLE_LIMIT || memory > IDLE_MEMORY_LIMIT ||
		    clock_now() > child->expiry)
			end_child(children, remove_idle(children, i));
	}
	pthread_mutex_unlock(&children->lock);
}

static struct dwarf_child *take_idle(struct dwarf_children *children, const void *owner)
{
	struct dwarf_child *child = NULL;

	pthread_mutex_lock(&children->lock);
	for (size_t i = 0; !child && i < children->idle.count; i++)
		if (children->idle.items[i]->owner == owner)
			child = remove_idle(children, i);
	pthread_mutex_unlock(&children->lock);
	return child;
}

static void dismiss(struct dwarf_children *children, struct dwarf_child *child)
{
	pthread_mutex_lock(&children->lock);
	reap(children);
	if (child)
		end_child(children, child);
	pthread_mutex_unlock(&children->lock);
}

void dwarf_children_dismiss(struct dwarf_children *children, const void *owner)
{
	dismiss(children, take_idle(children, owner));
}

void dwarf_children_deinit(struct dwarf_children *children)
{
	while (children->idle.count)
		end_child(children, remove_idle(children, 0));
	/* So that their time and memory count as ptop's. One may be stuck in a file, though. */
	for (int waited = 0; reap(children), children->killed.count && waited < 100; waited++)
		poll(NULL, 0, 1);
	array_free(&children->idle);
	array_free(&children->killed);
}

static bool is_readable(const struct dwarf_child *child, int timeout_ms)
{
	return poll(&(struct pollfd){ child->socket, POLLIN, 0 }, 1, timeout_ms) != 0;
}

static uint64_t cpu_time(const struct dwarf_child *child)
{
	clockid_t clock;

	return clock_getcpuclockid(child->pid, &clock) == 0 ? clock_read(clock) : 0;
}

struct dwarf_child *dwarf_child_take(struct dwarf_children *children, const void *owner)
{
	dwarf_children_sweep(children);

	struct dwarf_child *child = take_idle(children, owner);

	/* It may have been killed while it was idle. And each question gets half of the CPU limit.
	 */
	if (child && (is_readable(child, 0) || cpu_time(child) > DWARF_CPU_SECONDS * SECOND / 2))
		dismiss(children, TAKE(child));
	pool_yield();
	return child ?: start_child(owner);
}

static int compare_expiries(const void *a, const void *b)
{
	return COMPARE((*(struct dwarf_child *const *)a)->expiry,
		       (*(struct dwarf_child *const *)b)->expiry);
}

static uint64_t idle_time(uint64_t memory, uint64_t used)
{
	return memory <= SMALL_MEMORY
		       ? CLAMP(used * SMALL_IDLE_PER_BUSY, IDLE_TIME, LONGEST_SMALL_IDLE_TIME)
		       : CLAMP(used * IDLE_PER_BUSY, IDLE_TIME, LONGEST_IDLE_TIME);
}

void dwarf_child_put(struct dwarf_children *children, struct dwarf_child *child)
{
	autofree char *statm = file_read("/proc/%d/statm", child->pid);
	const uint64_t used = cpu_time(child);
	uint64_t pages[2]; /* mapped, and resident */

	parse_numbers(statm ?: "", pages, COUNT_OF(pages));
	child->memory = pages[1] * getpagesize();
	child->expiry = clock_now() + idle_time(child->memory, used);
	pthread_mutex_lock(&children->lock);
	array_push(&children->idle, child);
	array_sort(&children->idle, compare_expiries);
	pthread_mutex_unlock(&children->lock);
	dwarf_children_sweep(children);
}

void dwarf_child_fail(struct dwarf_children *children, struct dwarf_child *child,
		      struct error *error)
{
	siginfo_t end = {};

	kill(child->pid, SIGKILL);
	if (child->closed)
		waitid(P_PID, child->pid, &end, WEXITED | WNOWAIT | __WALL);

	const int status = end.si_code == CLD_EXITED ? end.si_status : 0;

	if (child->silent)
		error_set(error, "its DWARF does not answer");
	else if (status == CHILD_CANNOT_EXECUTE)
		error_set(error, "ptop cannot run itself as " DWARF_CHILD_NAME);
	else if (status == EXIT_UNCONFINED)
		error_set(error, DWARF_CHILD_NAME " can neither change its user nor use seccomp");
	else if (cpu_time(child) > DWARF_CPU_SECONDS * SECOND * 3 / 4)
		error_set(error, "its DWARF takes too long to read");
	else
		error_set(error, "its DWARF is damaged, or needs more than %u MiB of memory",
			  (unsigned)(DWARF_MEMORY_LIMIT >> 20));
	dismiss(children, child);
}

/* It never waits: a child that behaves has read all that came before. */
bool dwarf_child_send(struct dwarf_child *child, struct dwarf_message header, const void *bytes,
		      int fd)
{
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)bytes, header.size } };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = {};
	const struct msghdr message = { .msg_iov = parts,
					.msg_iovlen = COUNT_OF(parts),
					.msg_control = &control,
					.msg_controllen = fd < 0 ? 0 : sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));

	const ssize_t sent = sendmsg(child->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

	child->closed = sent < 0 && errno == EPIPE;
	return sent == (ssize_t)(sizeof(header) + header.size);
}

/*
 * While the child works this thread keeps waking, so its pool does not count it as stuck. While the
 * child sleeps on a file, so does this thread.
 */
static bool await(struct dwarf_child *child)
{
	for (uint64_t before = UINT64_MAX; !is_readable(child, CHECK_PERIOD_MS);) {
		const uint64_t used = cpu_time(child);
		const bool stalled = used == before &&
				     thread_state(&(struct thread_ids){ .child = child->pid }) !=
					     THREAD_RUNNABLE;

		if (stalled && !is_readable(child, SILENCE_LIMIT_MS) && cpu_time(child) == used) {
			child->silent = true;
			return false;
		}
		before = used;
	}
	return true;
}

/* recv drops any descriptor that the child sends. */
static bool receive_all(struct dwarf_child *child, void *bytes, size_t size)
{
	while (size && await(child)) {
		const ssize_t got = recv(child->socket, bytes, size, MSG_DONTWAIT);

		if (got > 0) {
			size -= got;
			bytes = (char *)bytes + got;
		} else if (!got || errno != EAGAIN) {
			child->closed = true;
			break;
		}
	}
	return !size;
}

void *dwarf_child_receive(struct dwarf_child *child, struct dwarf_message *header)
{
	if (!receive_all(child, header, sizeof(*header)) || header->size > MESSAGE_SIZE_LIMIT)
		return NULL;

	autofree void *bytes = mem_alloc(header->size + 1, 1);

	return receive_all(child, bytes, header->size) ? TAKE(bytes) : NULL;
}
