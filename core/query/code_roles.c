#include "core/query/code_roles.h"

#include "core/base/text.h"
#include "core/symbols/names.h"

#include <fnmatch.h>

/* Each list is of shell patterns. Names are mangled, except Rust's. */
#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const *const libc_files =
	PATTERNS("libc.so*", "libc-[0-9]*", "libc.musl-*", "ld-linux*", "ld-musl-*", "ld-[0-9]*",
		 "libpthread[.-]*", "librt[.-]*", "libdl[.-]*", "libm.so*", "libresolv[.-]*",
		 "libnss_*", "libgcc_s*", "libstdc++*", "libc++*", "lib[atl]san.so*");

static const char *const *const runtime_files =
	PATTERNS("python", "python[0-9]*", "libpython*", "java", "libjvm.so", "libjava.so",
		 "libjli.so", "libnio.so", "libnet.so", "libzip.so", "node", "nodejs",
		 "libnode.so*", "libuv.so*", "libstd-*");

static const char *const *const standard_packages =
	PATTERNS("?jvm] java.*", "?jvm] javax.*", "?jvm] jdk.*", "?jvm] sun.*", "?jvm] com.sun.*",
		 "?v8] node");

static const char *const *const runtime_packages = PATTERNS("?jvm] stubs", "?v8] builtins");

/* For a static program, and for what headers define. */
static const char *const *const libc_names = PATTERNS(
	"__[!p]*", "__p[!y]*", "_IO_*", "_dl_*", "_start*", "_exit", "start", "start_thread",
	"libc_start_*", "clone", "clone3", "fork", "vfork", "posix_spawn*", "system", "syscall",
	"sccp", "pthread_*", "sem_*wait*", "sem_post*", "semop", "semtimedop", "mtx_*", "cnd_*",
	"thrd_*", "lll_*", "futex_*", "do_futex_wait*", "new_do_write", "read", "readv", "pread",
	"pread64", "write", "writev", "pwrite", "pwrite64", "open", "open64", "openat", "close",
	"fsync", "fdatasync", "msync", "sync", "flock", "lockf", "fcntl", "fcntl64", "ioctl",
	"poll", "ppoll", "select", "pselect", "epoll_*wait*", "accept", "accept4", "connect",
	"recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg", "sleep", "usleep", "nanosleep",
	"clock_nanosleep", "clock_gettime", "sched_yield", "pause", "sigsuspend", "sigwait*",
	"sigtimedwait", "wait", "wait[34]", "waitpid", "waitid", "fread", "fwrite", "fgets",
	"fputs", "fflush", "getc", "getchar", "getline", "getdelim", "puts", "printf", "fprintf",
	"vfprintf", "malloc", "calloc", "realloc", "free", "_int_malloc", "_int_free*", "mmap",
	"munmap");

static const char *const *const runtime_names = PATTERNS(
	/* C++ */
	"_ZSt*", "_ZNS[tsaiod]*", "_ZNKS[tsaiod]*", "_ZZNSt*", "_ZN9__gnu_cxx*", "_ZL*__gthread_*",
	"execute_native_thread_routine",
	/* Rust */
	"std::*", "core::*", "alloc::*", "<std::*", "<&std::*", "<core::*", "<alloc::*",
	"parking_lot*", "<parking_lot*", "lock_api::*", "<lock_api::*",
	/* Go */
	"runtime[./]*", "sync[./]*", "syscall.*", "internal/*", "os[./]*", "time.*", "net.*",
	"io.*", "bufio.*", "fmt.*", "golang.org/x/sys/*",
	/* CPython and libuv, where a program has them built in */
	"Py[A-Z_]*", "_Py*", "take_gil*", "drop_gil*", "uv_*");

static const char *const *const runtime_sources =
	PATTERNS("*/include/c++/*", "/usr/include/*bits/*", "/rustc/*", "library/std/src/*");

static const char *const *const libc_primitives =
	PATTERNS("*futex*", "*syscall*", "*lll_*", "sccp");

static const char *const *const primitives =
	PATTERNS("*[Pp]ark*", "*[Ww]ait*", "*futex*", "*[Ss]leep*", "*[Ss]ema*", "*[Ss]yscall*",
		 "*[Bb]lock*", "*[Ll]ockSupport*", "*[Cc]ond*", "*notetsleep*");

static const char *const *const kernel_locks =
	PATTERNS("locks_lock_*", "flock_lock_*", "fcntl_setlk*", "*sys_flock");

static const char *const *const library_events = PATTERNS(
	"*pthread_cond_*", "*pthread_*join*", "*pthread_barrier_*", "*condition_variable*",
	"*Condvar*", "*::mpsc::*", "*::mpmc::*", "*ObjectMonitor4wait*", "java.lang.Object.wait*",
	"*ConditionObject.await*", "java.util.concurrent.*Queue.take",
	"java.util.concurrent.*Queue.poll", "*ThreadPoolExecutor.getTask", "*_queue_SimpleQueue*");

static const char *const *const library_locks = PATTERNS(
	"*pthread_mutex_*lock*", "*pthread_rwlock_*lock*", "*lll_lock_wait*", "*::lock_contended",
	"*::read_contended", "*::write_contended", "*parking_lot*::lock_*slow",
	"*ObjectMonitor*[Ee]nter*", "*ObjectSynchronizer*enter*", "*monitorenter*",
	"*complete_monitor_locking*", "java.util.concurrent.locks.*Lock.lock*",
	"java.util.concurrent.locks.*Lock.tryLock", "java.util.concurrent.locks.StampedLock.*Lock");

/* Python's conditions, queues and joins are all made of its plain lock. */
static const char *const *const event_modules = PATTERNS(
	"?python] threading", "?python] queue", "?python] concurrent", "?python] multiprocessing",
	"?python] asyncio", "_queue.cpython-*", "_multiprocessing.cpython-*");

/* PostgreSQL's, Abseil's and GLib's. */
static const char *const *const program_locks =
	PATTERNS("ProcSleep", "XactLockTableWait", "LockTuple", "LockRelation*", "LWLockAcquire",
		 "_ZN4absl*5Mutex*LockSlow*", "g_mutex_lock*");

/* Apache's idle workers queue for the right to accept. */
static const char *const *const program_events = PATTERNS("apr_proc_mutex_lock");

static bool is_listed(const char *text, const char *const *patterns)
{
	for (; text && *patterns; patterns++)
		if ((**patterns == *text || strchr("*?", **patterns)) &&
		    fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}

bool dso_is_python(const struct dso *dso)
{
	return dso->kind == DSO_PACKAGE && text_after(dso->name, "[python] ");
}

static bool is_in_python_library(const char *file)
{
	const char *const *const folders =
		PATTERNS("<frozen *", "*/lib/python3*/*", "*/lib64/python3*/*");

	return is_listed(file, folders) && !strstr(file, "-packages/");
}

static enum code_layer layer_of_package(const struct dso *dso, const struct frame *frame,
					const char *name)
{
	if (!frame || !name || is_listed(dso->name, runtime_packages) ||
	    text_after(name, "[unknown "))
		return LAYER_NAMELESS;
	return is_listed(dso->name, standard_packages) ||
			       (dso_is_python(dso) && is_in_python_library(frame->file))
		       ? LAYER_STANDARD_LIBRARY
		       : LAYER_OWN;
}

static enum code_layer layer_of(const struct dso *dso, const struct frame *frame, const char *name)
{
	if (dso_is_kernel(dso))
		return LAYER_KERNEL;
	if (dso->kind == DSO_PACKAGE)
		return layer_of_package(dso, frame, name);
	if (dso->kind == DSO_UNKNOWN || (dso->kind == DSO_JIT && !name))
		return LAYER_UNKNOWN;
	if (dso->kind == DSO_VDSO || is_listed(dso->name, libc_files) ||
	    is_listed(name, libc_names))
		return name && !is_listed(name, libc_primitives) ? LAYER_LIBC : LAYER_NAMELESS;
	if (is_listed(dso->name, runtime_files) ||
	    (dso->path && strstr(dso->path, "/lib-dynload/")) || is_listed(name, runtime_names) ||
	    (frame && is_listed(frame->file, runtime_sources)))
		return name ? LAYER_RUNTIME : LAYER_NAMELESS;
	return LAYER_OWN;
}

static enum wait_purpose purpose_of(const struct dso *dso, enum code_layer layer, const char *name)
{
	if (layer == LAYER_KERNEL)
		return is_listed(name, kernel_locks) ? PURPOSE_LOCK : PURPOSE_UNKNOWN;
	if (name && text_after(name, "java.lang.Thread.sleep"))
		return PURPOSE_SLEEP;
	if (layer == LAYER_OWN
		    ? is_listed(name, program_events)
		    : is_listed(name, library_events) || is_listed(dso->name, event_modules))
		return PURPOSE_EVENT;
	return is_listed(name, layer == LAYER_OWN ? program_locks : library_locks)
		       ? PURPOSE_LOCK
		       : PURPOSE_UNKNOWN;
}

static bool is_rust(const char *name)
{
	return text_after(name, "_R") || (text_after(name, "_ZN") && strstr(name, "17h"));
}

struct code_role code_role_of(const struct dso *dso, const struct frame *frame)
{
	const char *mangled = frame && frame->kind == FUNCTION_NAMED ? frame->name : NULL;
	autofree char *demangled = mangled && is_rust(mangled) ? name_demangle(mangled) : NULL;
	const char *name = demangled ?: mangled;
	const enum code_layer layer = layer_of(dso, frame, name);
	const bool is_primitive = (layer == LAYER_RUNTIME || layer == LAYER_STANDARD_LIBRARY) &&
				  is_listed(name, primitives);

	return (struct code_role){ is_primitive ? LAYER_PRIMITIVE : layer,
				   purpose_of(dso, layer, name) };
}
