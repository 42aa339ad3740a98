/* Takes the place of libdebuginfod, which the static build could not load in any case. */
#include "sources/symbolize/files/debuginfod.h"

char *debuginfod_download(const struct download *download, UNUSED const struct build_id *id)
{
	notices_post(
		download->notices, NOTICE_WARNING, "debuginfod",
		"this ptop was built without debuginfod: fetch with debuginfod-find, then use --symfs");
	return NULL;
}
