#include "core/query/code_roles.h"
#include "tests/unit/unit.h"

struct known_role {
	const char *dso, *name, *file;
	enum code_layer layer;
	enum wait_purpose purpose;
};

static void check(enum dso_kind kind, const struct known_role *cases, size_t count)
{
	for (const struct known_role *known = cases; known < cases + count; known++) {
		const struct frame frame = { .name = known->name,
					     .file = known->file,
					     .kind = known->name ? FUNCTION_NAMED
								 : FUNCTION_UNNAMED };
		const struct code_role role =
			code_role_of(&(struct dso){ .kind = kind, .name = known->dso }, &frame);

		if (role.layer != known->layer || role.purpose != known->purpose)
			fail_msg("%s in %s has layer %d and purpose %d", known->name ?: "no name",
				 known->dso, role.layer, role.purpose);
	}
}

static void native_code_is_known_by_its_file_or_its_name(UNUSED void **state)
{
	static const struct known_role cases[] = {
		{ "app", "flush_orders", .layer = LAYER_OWN },
		{ "app", NULL, .layer = LAYER_OWN },
		{ "app", "read_config", .layer = LAYER_OWN },
		{ "cart.so", "__pyx_pf_total", .layer = LAYER_OWN },
		{ "libcurl.so.4", "Curl_poll", .layer = LAYER_OWN },
		{ "app", "_ZN4shop4Cart4lockEv", .layer = LAYER_OWN },
		{ "app", "main.serve", .layer = LAYER_OWN },
		{ "app", "read", .layer = LAYER_LIBC },
		{ "libc.so.6", NULL, .layer = LAYER_NAMELESS },
		{ "ld-musl-x86_64.so.1", "pthread_mutex_timedlock", NULL, LAYER_LIBC,
		  PURPOSE_LOCK },
		{ "libpthread-2.31.so", "pthread_cond_wait", NULL, LAYER_LIBC, PURPOSE_EVENT },
		{ "app", "_ZNSt5mutex4lockEv", .layer = LAYER_RUNTIME },
		{ "app", "lock_guard", "/usr/include/c++/12/bits/std_mutex.h",
		  .layer = LAYER_RUNTIME },
		{ "app", "_ZN3std3sys4sync5mutex5futex5Mutex14lock_contended17h0123456789abcdefE",
		  NULL, LAYER_PRIMITIVE, PURPOSE_LOCK },
		{ "app", "runtime.findRunnable", .layer = LAYER_RUNTIME },
		{ "app", "internal/poll.(*FD).Read", .layer = LAYER_RUNTIME },
		{ "python3.11", NULL, .layer = LAYER_NAMELESS },
		{ "node", "uv_run", .layer = LAYER_RUNTIME },
		{ "postgres", "ProcSleep", NULL, LAYER_OWN, PURPOSE_LOCK },
		{ "postgres", "LWLockAcquireOrWait", .layer = LAYER_OWN },
	};

	check(DSO_FILE, cases, COUNT_OF(cases));
}

static void a_standard_library_is_not_the_program_s(UNUSED void **state)
{
	static const struct known_role cases[] = {
		{ "[python] queue", "Queue.get", "/usr/lib/python3.11/queue.py",
		  LAYER_STANDARD_LIBRARY, PURPOSE_EVENT },
		{ "[python] os", "walk", "<frozen os>", .layer = LAYER_STANDARD_LIBRARY },
		{ "[python] flask", "run", "/v/lib/python3.13/site-packages/flask/app.py",
		  .layer = LAYER_OWN },
		{ "[jvm] java.util.concurrent.locks",
		  "java.util.concurrent.locks.ReentrantLock.lock", NULL, LAYER_STANDARD_LIBRARY,
		  PURPOSE_LOCK },
		{ "[jvm] jdk.internal.misc", "jdk.internal.misc.Unsafe.park",
		  .layer = LAYER_PRIMITIVE },
		{ "[jvm] javafx.app", "javafx.app.Main.run", .layer = LAYER_OWN },
		{ "[v8] node", "readSync", .layer = LAYER_STANDARD_LIBRARY },
		{ "[v8] node-fetch", "fetch", .layer = LAYER_OWN },
	};

	check(DSO_PACKAGE, cases, COUNT_OF(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(native_code_is_known_by_its_file_or_its_name),
		cmocka_unit_test(a_standard_library_is_not_the_program_s),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
