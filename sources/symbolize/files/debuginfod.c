#include "sources/symbolize/files/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

#define TOPIC "debuginfod"
#define LIBRARY "libdebuginfod.so.1"
#define PROGRESS_TOPIC "debuginfod progress"

/* It brings libcurl and 5 MB with it, so it is loaded only when it is asked for. */
static struct {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_set_user_data) *set_user_data;
	__typeof__(debuginfod_get_user_data) *get_user_data;
	bool loaded;
} library;

static void load_library(void)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);

#define BIND(name) (library.name = dlsym(handle, "debuginfod_" #name))
	library.loaded = handle && BIND(begin) && BIND(end) && BIND(find_debuginfo) &&
			 BIND(set_progressfn) && BIND(set_user_data) && BIND(get_user_data);
}

static bool is_cancelled(const struct download *download)
{
	return download->cancelled && *download->cancelled;
}

static int show_progress(debuginfod_client *client, long done, long total)
{
	const struct download *download = library.get_user_data(client);

	if (total > 0 && done <= total)
		notices_post(download->notices, NOTICE_WARNING, PROGRESS_TOPIC,
			     "debuginfod: fetching %s, %.0f%% of %.1f MB", download->name,
			     100.0 * (double)done / (double)total, (double)total / 1e6);
	return is_cancelled(download);
}

static bool is_usable(struct notices *notices)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!servers || !servers[strspn(servers, " ")]) {
		notices_post(
			notices, NOTICE_WARNING, TOPIC,
			"debuginfod has no server to ask: set DEBUGINFOD_URLS (sudo drops it)");
		return false;
	}
	pthread_once(&once, load_library);
	if (!library.loaded)
		notices_post(notices, NOTICE_WARNING, TOPIC,
			     "debuginfod needs " LIBRARY ": install libdebuginfod1");
	return library.loaded;
}

char *debuginfod_download(const struct download *download, const struct build_id *id)
{
	debuginfod_client *client = is_usable(download->notices) ? library.begin() : NULL;
	char *path = NULL;

	if (!client)
		return NULL;
	notices_post(download->notices, NOTICE_WARNING, PROGRESS_TOPIC, "debuginfod: asking for %s",
		     download->name);
	library.set_user_data(client, (void *)download);
	library.set_progressfn(client, show_progress);

	autoclose const int fd = library.find_debuginfo(client, id->bytes, id->size, &path);

	library.end(client);
	notices_withdraw(download->notices, PROGRESS_TOPIC);
	if (fd >= 0 || is_cancelled(download))
		return fd >= 0 ? path : NULL;
	errno = -fd;
	if (errno == ENOENT)
		notices_post(download->notices, NOTICE_HINT, TOPIC,
			     "debuginfod: no server has a debug file for %s", download->name);
	else
		notices_post(download->notices, NOTICE_WARNING, TOPIC,
			     "debuginfod: cannot fetch %s: %m; check DEBUGINFOD_URLS",
			     download->name);
	return NULL;
}
