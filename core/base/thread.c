#include "core/base/thread.h"

#include "core/base/clock.h"
#include "core/base/memory.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static _Thread_local struct thread_ids own_ids;

struct thread_args {
	void *(*body)(void *context);
	void *context;
	char signal_stack[1 << 16]; /* for a signal handler, after a stack overflow */
};

static void *thread_main(void *context)
{
	autofree struct thread_args *args = context;
	stack_t earlier;

	sigaltstack(
		&(stack_t){ .ss_sp = args->signal_stack, .ss_size = sizeof(args->signal_stack) },
		&earlier);

	void *const result = args->body(args->context);

	sigaltstack(&earlier, NULL);
	return result;
}

bool thread_try_start(pthread_t *thread, const char *name, void *(*body)(void *context),
		      void *context)
{
	struct thread_args *args = mem_resize(NULL, 1, sizeof(*args));

	args->body = body;
	args->context = context;

	const int cause = pthread_create(thread, NULL, thread_main, args);

	if (cause)
		free(args);
	else
		pthread_setname_np(*thread, name);
	errno = cause;
	return !cause;
}

pthread_t thread_start(const char *name, void *(*body)(void *context), void *context)
{
	pthread_t thread;

	if (!thread_try_start(&thread, name, body, context))
		err(EXIT_FAILURE, "cannot start a thread (see ulimit -u)");
	return thread;
}

bool thread_join(pthread_t thread, uint64_t timeout)
{
	const uint64_t deadline = clock_read(CLOCK_REALTIME) + timeout;
	const struct timespec until = { (time_t)(deadline / SECOND), (long)(deadline % SECOND) };

	return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

const struct thread_ids *thread_own_ids(void)
{
	own_ids.tid = gettid();
	return &own_ids;
}

static bool head_contains(const struct thread_ids *ids, const char *name, const char *wanted)
{
	const int child = __atomic_load_n(&ids->child, __ATOMIC_RELAXED);
	autofree char *path = child ? mem_printf("/proc/%d/%s", child, name)
				    : mem_printf("/proc/self/task/%d/%s", ids->tid, name);
	autoclose const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[128] = {};

	return read(fd, head, sizeof(head) - 1) > 0 && strstr(head, wanted);
}

enum thread_state thread_state(const struct thread_ids *ids)
{
	if (head_contains(ids, "stat", ") R "))
		return THREAD_RUNNABLE;
	return head_contains(ids, "wchan", "futex") ? THREAD_IN_FUTEX : THREAD_ASLEEP;
}

struct child_call {
	int (*function)(void *context);
	void *context;
	int result, cause;
};

static int child_main(void *context)
{
	struct child_call *call = context;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	call->result = call->function(call->context);
	call->cause = errno;
	return 0;
}

/* The same as clone, which TSan intercepts and takes for a fork. */
int __clone(int (*function)(void *context), void *stack, int flags, void *context, ...);

int thread_spawn(int (*function)(void *context), void *context)
{
	enum {
		STACK_SIZE = 1 << 16
	};

	/* As after vfork, the child uses this thread's storage while this thread is suspended. */
	autofree char *stack = mem_resize(NULL, 1, STACK_SIZE);
	const int flags = CLONE_VM | CLONE_FILES | CLONE_VFORK | CLONE_PARENT_SETTID;
	const int child = __clone(function, stack + STACK_SIZE, flags, context, &own_ids.child);

	__atomic_store_n(&own_ids.child, 0, __ATOMIC_RELAXED);
	return child;
}

bool thread_call_in_child(int (*function)(void *context), void *context, int *result)
{
	struct child_call call = { function, context, -1, EINTR };
	const int child = own_ids.child ? -1 : thread_spawn(child_main, &call);

	if (child < 0)
		return false;
	waitpid(child, NULL, __WCLONE);
	*result = call.result;
	errno = call.cause;
	return true;
}

int thread_call_detachable(int (*function)(void *context), void *context)
{
	int result;

	return thread_call_in_child(function, context, &result) ? result : function(context);
}
