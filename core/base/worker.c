#include "core/base/worker.h"

#include <errno.h>
#include <sched.h>
#include <sys/timerfd.h>

/* A job that is found asleep for this long no longer keeps the others waiting. */
#define BLOCKED_TIME (50 * MILLISECOND)
#define HURRIED_STUCK_TIME (300 * MILLISECOND)
#define WATCH_PERIOD (20 * MILLISECOND)
#define STUCK_WATCH_PERIOD (250 * MILLISECOND)

enum {
	THREAD_LIMIT = 64, /* of one pool */
	CROWDED = 32,	   /* with so many busy threads, each further group gets only one */
	/* Where others are stuck already, a caller's patience is divided by this. */
	IMPATIENCE = 32,
};

struct worker {
	struct pool *pool;
	pthread_t thread;
	pthread_cond_t wakeup;
	const struct thread_ids *ids; /* NULL until the thread runs */
	int cpu;		      /* to which it is bound; or -1 */

	bool busy;
	struct job *job; /* NULL once it has run, though the worker is busy until it is finished */
	uint64_t resource, group, serial;

	bool blocked;
	uint64_t cpu_time, stall;
	uint64_t last_seen, asleep_since; /* the second is 0 if it was last seen runnable */
};

/* One lock guards every pool, worker and job. It is never held while a job runs. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t finished;
	ARRAY(struct worker *) workers;
	int timer;
	uint64_t period; /* of the timer */
	bool hurried;
} shared = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .timer = -1 };

static _Thread_local uint64_t own_patience = STUCK_TIME;
static _Thread_local struct worker *own_worker;

#define busy_worker_each(at, of)                                                                   \
	array_each(at, &shared.workers)                                                            \
		if ((*(at))->busy && (*(at))->pool == (of))

static struct timespec timespec_of(uint64_t time)
{
	return (struct timespec){ (time_t)(time / SECOND), (long)(time % SECOND) };
}

static uint64_t stuck_time(const struct pool *pool)
{
	return shared.hurried ? HURRIED_STUCK_TIME : pool->stuck_time;
}

static bool is_stuck(const struct worker *worker)
{
	return worker->job && (worker->job->abandoned || worker->stall >= stuck_time(worker->pool));
}

/* The timer runs only while a job does, so one that is done within a period wakes nobody. */
static void set_timer(void)
{
	uint64_t period = 0;

	array_each(at, &shared.workers) {
		const struct worker *worker = *at;

		if (worker->job && !worker->job->awaited)
			period = is_stuck(worker) ? period ?: STUCK_WATCH_PERIOD : WATCH_PERIOD;
	}
	if (period != shared.period && shared.timer >= 0)
		timerfd_settime(shared.timer, 0,
				&(struct itimerspec){ timespec_of(period), timespec_of(period) },
				NULL);
	shared.period = period;
}

/* What the running jobs mean for one that waits. */
struct outlook {
	bool held;	/* by its resource, or by a limit on threads */
	uint64_t stall; /* of what holds it */
	bool held_by_blocked;
	bool pool_active;
	bool group_stalled;
};

static struct outlook outlook_for(const struct pool *pool, const struct job *job)
{
	struct outlook outlook = {};
	uint64_t pool_stall = UINT64_MAX, group_stall = UINT64_MAX;
	unsigned in_pool = 0, in_group = 0;

	busy_worker_each(at, pool)
	{
		const struct worker *worker = *at;

		if (worker->resource == job->resource)
			return (struct outlook){ true, worker->stall,
						 .held_by_blocked = worker->blocked };
		in_pool++;
		pool_stall = MIN(pool_stall, worker->stall);
		outlook.pool_active |= !worker->blocked;
		if (worker->group == job->group) {
			in_group++;
			group_stall = MIN(group_stall, worker->stall);
			outlook.group_stalled |= worker->stall >= WATCH_PERIOD;
		}
	}

	const bool group_full = in_group >= (in_pool < CROWDED ? pool->group_limit : 1);

	outlook.held = group_full || in_pool == (pool->refused ? pool->threads : THREAD_LIMIT);
	outlook.held_by_blocked = outlook.held && !outlook.pool_active;
	outlook.stall = group_full ? group_stall : outlook.held ? pool_stall : 0;
	return outlook;
}

static uint64_t stall_of(const struct pool *pool, const struct job *job)
{
	return job->done ? 0 : job->worker ? job->worker->stall : outlook_for(pool, job).stall;
}

/* Each of many stuck jobs must not cost a caller its whole patience. */
static bool outlasts_patience(const struct pool *pool, const struct job *job)
{
	const uint64_t patience = MIN(own_patience, stuck_time(pool));
	unsigned stuck = 0;

	busy_worker_each(at, pool) if ((*at)->stall >= patience) stuck +=
		(*at)->group == job->group ? pool->group_limit : 1;
	return stall_of(pool, job) >=
	       (stuck >= pool->group_limit ? patience / IMPATIENCE : patience);
}

static bool is_slow(const struct pool *pool, const struct job *job)
{
	if (!job->worker)
		return outlook_for(pool, job).held_by_blocked;
	return job->worker->asleep_since && clock_now() >= job->worker->asleep_since + BLOCKED_TIME;
}

static void *work(void *context);

/* NULL if the system allows no more threads. */
static struct worker *find_idle_worker(struct pool *pool)
{
	array_each(at, &shared.workers)
		if ((*at)->pool == pool && !(*at)->busy)
			return *at;

	struct worker *worker = NEW(struct worker);

	*worker = (struct worker){ pool, .wakeup = PTHREAD_COND_INITIALIZER, .cpu = -1 };
	if (!pool->threads) {
		worker->thread = thread_start(pool->name, work, worker);
	} else if (!thread_try_start(&worker->thread, pool->name, work, worker)) {
		pool->refused = true;
		free(worker);
		return NULL;
	}
	pool->threads++;
	array_push(&shared.workers, worker);
	return worker;
}

static void dequeue(struct pool *pool, const struct job *job)
{
	struct job *previous = NULL, **link = &pool->first;

	for (; *link != job; link = &previous->next)
		previous = *link;
	*link = job->next;
	if (pool->last == job)
		pool->last = previous;
}

/* The caller is about to sleep, and a switch on its CPU costs far less than waking another. */
static void bind_to_own_cpu(struct worker *worker)
{
	const int cpu = sched_getcpu();
	cpu_set_t cpus = {};

	if (cpu == worker->cpu || cpu < 0 || cpu >= CPU_SETSIZE)
		return;
	CPU_SET(cpu, &cpus);
	pthread_setaffinity_np(worker->thread, sizeof(cpus), &cpus);
	worker->cpu = cpu;
}

/* In case a real-time task has taken that CPU. */
static void unbind(struct worker *worker)
{
	cpu_set_t cpus;

	if (worker && worker->cpu >= 0 && sched_getaffinity(0, sizeof(cpus), &cpus) == 0) {
		pthread_setaffinity_np(worker->thread, sizeof(cpus), &cpus);
		worker->cpu = -1;
	}
}

static void start(struct worker *worker, struct job *job, bool blocked)
{
	dequeue(worker->pool, job);
	job->worker = worker;
	worker->busy = true;
	worker->job = job;
	worker->resource = job->resource;
	worker->group = job->group;
	worker->serial = job->serial;
	worker->blocked = blocked;
	worker->stall = worker->asleep_since = 0;
	worker->last_seen = clock_now();
	if (job->awaited)
		bind_to_own_cpu(worker);
	pthread_cond_signal(&worker->wakeup);
}

static void dispatch(struct pool *pool)
{
	for (struct job *job = pool->first, *next; job && !pool->cancelled; job = next) {
		const struct outlook outlook = outlook_for(pool, job);

		next = job->next;
		if (outlook.held)
			continue;

		struct worker *worker =
			outlook.pool_active && !job->awaited ? NULL : find_idle_worker(pool);

		if (!worker)
			break;
		/* It will probably block as its neighbour has, so the others do not wait to see. */
		start(worker, job, outlook.group_stalled);
	}
	set_timer();
}

static void run_job(struct worker *worker)
{
	struct pool *pool = worker->pool;
	struct job *job = worker->job;

	pthread_mutex_unlock(&shared.lock);
	job->ops->run(job, &pool->cancelled);
	pthread_mutex_lock(&shared.lock);

	const bool awaited = job->awaited;

	job->done = true;
	job->worker = NULL;
	worker->job = NULL;
	worker->stall = 0;
	if (!awaited) {
		pthread_mutex_unlock(&shared.lock);
		job->ops->finish(job);
		pthread_mutex_lock(&shared.lock);
	}
	worker->busy = pool->refused = false;
	dispatch(pool);
	if (awaited || !worker->busy) {
		/* Unlocked, or a caller that preempts this thread would only wait for the lock. */
		pthread_mutex_unlock(&shared.lock);
		pthread_cond_broadcast(&shared.finished);
		pthread_mutex_lock(&shared.lock);
	}
}

static void *work(void *context)
{
	struct worker *worker = context;

	/* SCHED_BATCH, so that waking for a job does not preempt the thread that submits them. */
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	pthread_mutex_lock(&shared.lock);
	worker->ids = thread_own_ids();
	own_worker = worker;
	while (worker->busy || !worker->pool->cancelled) {
		if (worker->busy)
			run_job(worker);
		else
			pthread_cond_wait(&worker->wakeup, &shared.lock);
	}
	pthread_mutex_unlock(&shared.lock);
	return NULL;
}

static void observe(struct worker *worker, uint64_t now)
{
	clockid_t clock;

	if (!worker->ids || now < worker->last_seen + MILLISECOND ||
	    pthread_getcpuclockid(worker->thread, &clock) != 0)
		return;

	const uint64_t cpu_time = clock_read(clock);
	const bool unchanged = worker->asleep_since && cpu_time == worker->cpu_time;
	const enum thread_state state = unchanged && worker->stall >= worker->pool->stuck_time
						? THREAD_ASLEEP
						: thread_state(worker->ids);

	worker->stall =
		unchanged && state == THREAD_ASLEEP ? worker->stall + now - worker->last_seen : 0;
	worker->asleep_since = state == THREAD_RUNNABLE ? 0 : worker->asleep_since ?: now;
	worker->blocked |= worker->asleep_since && now >= worker->asleep_since + BLOCKED_TIME;
	worker->cpu_time = cpu_time;
	worker->last_seen = now;
}

static void watch(void)
{
	const uint64_t now = clock_now();

	/* By index, since dispatch may add workers. */
	for (size_t i = 0; i < shared.workers.count; i++) {
		struct worker *worker = shared.workers.items[i];
		const bool was_blocked = worker->blocked;

		if (worker->job)
			observe(worker, now);
		if (worker->blocked != was_blocked)
			dispatch(worker->pool);
	}
	set_timer();
}

/* True if the time has passed, and false if some job has finished. */
static bool wait_and_watch(uint64_t pause)
{
	const struct timespec until = timespec_of(clock_now() + pause);

	if (pthread_cond_clockwait(&shared.finished, &shared.lock, CLOCK_MONOTONIC, &until) == 0)
		return false;
	watch();
	return true;
}

static void enqueue(struct pool *pool, struct job *job)
{
	job->serial = ++pool->submitted;
	*(pool->last ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	dispatch(pool);
}

void pool_submit(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&shared.lock);
	enqueue(pool, job);
	pthread_mutex_unlock(&shared.lock);
}

bool pool_call(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&shared.lock);
	job->awaited = true;
	enqueue(pool, job);
	while (!job->done && !outlasts_patience(pool, job) &&
	       !(job->impatient && is_slow(pool, job)))
		if (wait_and_watch(own_patience / IMPATIENCE / 2))
			unbind(job->worker);

	const bool done = job->done, unstarted = !done && !job->worker;

	job->awaited = false;
	job->abandoned = !done;
	if (unstarted)
		dequeue(pool, job);
	set_timer();
	pthread_mutex_unlock(&shared.lock);
	if (unstarted)
		job->ops->finish(job);
	errno = done ? 0 : ETIMEDOUT;
	return done;
}

void pool_yield(void)
{
	if (!own_worker)
		return;
	pthread_mutex_lock(&shared.lock);
	own_worker->blocked = true;
	dispatch(own_worker->pool);
	pthread_mutex_unlock(&shared.lock);
}

void pool_set_patience(uint64_t patience)
{
	own_patience = patience;
}

bool pool_is_stuck_on(struct pool *pool, const struct job *job)
{
	pthread_mutex_lock(&shared.lock);
	watch();

	const bool stuck = outlasts_patience(pool, job);

	pthread_mutex_unlock(&shared.lock);
	return stuck;
}

static bool is_settled(const struct pool *pool, uint64_t serial)
{
	busy_worker_each(at, pool) if ((*at)->serial <= serial && !is_stuck(*at)) return false;
	for (const struct job *job = pool->first; job && job->serial <= serial; job = job->next)
		if (stall_of(pool, job) < stuck_time(pool))
			return false;
	return true;
}

void pool_settle(struct pool *pool)
{
	pool_settle_until(pool, UINT64_MAX);
}

void pool_settle_until(struct pool *pool, uint64_t deadline)
{
	pthread_mutex_lock(&shared.lock);
	for (const uint64_t serial = pool->submitted;
	     !is_settled(pool, serial) && clock_now() < deadline;)
		wait_and_watch(WATCH_PERIOD);
	pthread_mutex_unlock(&shared.lock);
}

uint64_t pool_ticket(const struct pool *pool)
{
	pthread_mutex_lock(&shared.lock);

	const uint64_t ticket = pool->submitted;

	pthread_mutex_unlock(&shared.lock);
	return ticket;
}

bool pool_has_settled(const struct pool *pool, uint64_t ticket)
{
	pthread_mutex_lock(&shared.lock);

	const bool settled = is_settled(pool, ticket);

	pthread_mutex_unlock(&shared.lock);
	return settled;
}

unsigned pool_count_abandoned(const struct pool *pool)
{
	unsigned count = 0;

	pthread_mutex_lock(&shared.lock);
	busy_worker_each(at, pool) count += (*at)->job && (*at)->job->abandoned;
	pthread_mutex_unlock(&shared.lock);
	return count;
}

/* NULL is any pool. */
static bool has_busy_worker(const struct pool *pool)
{
	array_each(at, &shared.workers)
		if ((*at)->busy && (!pool || (*at)->pool == pool))
			return true;
	return false;
}

static bool await_idle(const struct pool *pool, uint64_t timeout)
{
	const uint64_t deadline = clock_now() + timeout;

	pthread_mutex_lock(&shared.lock);
	while (has_busy_worker(pool) && clock_now() < deadline)
		wait_and_watch(WATCH_PERIOD);

	const bool idle = !has_busy_worker(pool);

	pthread_mutex_unlock(&shared.lock);
	return idle;
}

bool pools_await_idle(uint64_t timeout)
{
	return await_idle(NULL, timeout);
}

/* Unlists one of the pool's workers, and wakes it to end. NULL if there is none. */
static struct worker *dismiss_worker(const struct pool *pool)
{
	struct worker *worker = NULL;

	pthread_mutex_lock(&shared.lock);
	for (size_t i = 0; !worker && i < shared.workers.count; i++) {
		if (shared.workers.items[i]->pool == pool) {
			worker = shared.workers.items[i];
			array_remove(&shared.workers, i, 1);
			pthread_cond_signal(&worker->wakeup);
		}
	}
	pthread_mutex_unlock(&shared.lock);
	return worker;
}

bool pool_deinit(struct pool *pool, uint64_t timeout)
{
	pool->cancelled = true;
	if (!await_idle(pool, timeout))
		return false;
	for (struct worker *worker; (worker = dismiss_worker(pool)); free(worker))
		pthread_join(worker->thread, NULL);
	for (struct job *job; (job = pool->first); job->ops->finish(job))
		dequeue(pool, job);
	return true;
}

int pools_fd(void)
{
	pthread_mutex_lock(&shared.lock);
	if (shared.timer < 0)
		shared.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	shared.period = 0;
	set_timer();
	pthread_mutex_unlock(&shared.lock);
	return shared.timer;
}

void pools_watch(struct stuck_list *stuck)
{
	uint64_t expiries;

	pthread_mutex_lock(&shared.lock);
	if (shared.period && read(shared.timer, &expiries, sizeof(expiries)) > 0)
		watch();
	array_each(at, &shared.workers) {
		const struct job *job = (*at)->job;
		char *subject =
			is_stuck(*at) && job->ops->describe ? job->ops->describe(job) : NULL;

		array_each(listed, &stuck->all)
			if (subject && strcmp(*listed, subject) == 0)
				free(TAKE(subject));
		if (subject)
			array_push(&stuck->all, subject);
	}
	pthread_mutex_unlock(&shared.lock);
}

void pools_hurry(void)
{
	pthread_mutex_lock(&shared.lock);
	shared.hurried = true;
	pthread_mutex_unlock(&shared.lock);
}
