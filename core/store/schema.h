/*
 * The fields of an interval's packet, and the columns of its tables. docs/format.md describes them.
 * These numbers are stored: add to the end of a list, and change nothing.
 *
 * Definitions are numbered from 1 within their chunk, and 0 is none.
 */
#pragma once

enum {
	INTERVAL_POSITION = 1, /* in its chunk, from 0 */
	INTERVAL_FIRST_TEXT,
	INTERVAL_TEXTS, /* each with a NUL after it */
	INTERVAL_FIRST_DSO,
	INTERVAL_DSO, /* repeated */
	INTERVAL_FUNCTIONS,
	INTERVAL_FRAMES,
	INTERVAL_LOCATIONS,
	INTERVAL_STACKS,
	INTERVAL_THREADS,

	/* These are the interval's own. */
	INTERVAL_EVENT, /* repeated */
	INTERVAL_DETAILS,
	INTERVAL_CELLS,
	INTERVAL_SHORT_LIVES,
	INTERVAL_COUNTS,
	INTERVAL_SIGNALS,
	INTERVAL_GAPS,
	INTERVAL_FIELDS
};

enum {
	STORED_DSO_KIND = 1,
	STORED_DSO_PATH, /* or its name, if it is no file */
	STORED_DSO_PID,	 /* plus one */
	STORED_DSO_MAJOR,
	STORED_DSO_MINOR,
	STORED_DSO_INODE,
	STORED_DSO_GENERATION,
	STORED_DSO_STAMP,
	STORED_DSO_BUILD_ID,
	STORED_DSO_OPAQUE,
	STORED_DSO_ORIGIN,
	STORED_DSO_SYMBOLS_PATH,
	STORED_DSO_ADVICE,
	STORED_DSO_SEGMENTS, /* packed: the offset, address and size of each */
	STORED_DSO_FIELDS
};

enum {
	STORED_EVENT_NAME = 1,
	STORED_EVENT_UNIT,
	STORED_EVENT_TRAITS,
	STORED_EVENT_UNSAMPLED_TIME, /* the interval's length less the event's duration */
	STORED_EVENT_LOST,
	STORED_EVENT_THROTTLED,
	STORED_EVENT_SCALED,
	STORED_EVENT_FIELDS
};

enum {
	TRAIT_DATA_ADDRESS = 1,
	TRAIT_BYTES = 2,
	TRAIT_PRESUME_IDLE = 4,
	TRAIT_ON_REQUEST = 8,
};

/* The columns. A step is the signed difference from the row above, or from 0 in the first. */

enum {
	FUNCTION_COLUMN_DSO,
	FUNCTION_COLUMN_NAME_STEP,
	FUNCTION_COLUMN_START_STEP,
	FUNCTION_COLUMN_SIZE,
	FUNCTION_COLUMN_KIND,
	FUNCTION_COLUMN_IDLE,
	FUNCTION_COLUMN_FIRST_LINE,
	FUNCTION_COLUMN_NAMESAKE, /* tells apart inlined functions that have one name and no extent
				   */
	FUNCTION_COLUMNS
};

enum {
	FRAME_COLUMN_FUNCTION_STEP,
	FRAME_COLUMN_FILE,
	FRAME_COLUMN_LINE_STEP,
	FRAME_COLUMN_CALLER, /* how many frames back; or 0 */
	FRAME_COLUMN_SOURCE, /* likewise */
	FRAME_COLUMNS
};

enum {
	LOCATION_COLUMN_DSO,
	LOCATION_COLUMN_FRAME_STEP,
	LOCATION_COLUMN_OFFSET_STEP, /* of the offset less the start of its compiled function */
	LOCATION_COLUMN_IS_DATA,
	LOCATION_COLUMNS
};

enum {
	STACK_COLUMN_LOCATION,
	STACK_COLUMN_PARENT, /* how many stacks back; or 0 */
	STACK_COLUMNS
};

enum {
	THREAD_COLUMN_PID_STEP,
	THREAD_COLUMN_TID, /* signed, less the pid */
	THREAD_COLUMN_UID, /* plus one */
	THREAD_COLUMN_LIFE_STEP,
	THREAD_COLUMN_COMM,
	THREAD_COLUMN_PROCESS_COMM,
	THREAD_COLUMN_CGROUP,
	THREAD_COLUMN_CMDLINE,
	THREAD_COLUMN_SHORT_LIVED, /* 1 stands for the id of its process's comm */
	THREAD_COLUMNS
};

enum {
	DETAIL_COLUMN_REASON,
	DETAIL_COLUMN_UNINTERRUPTIBLE,
	DETAIL_COLUMN_WAKER,
	DETAIL_COLUMN_WAKER_STACK,
	DETAIL_COLUMN_LEVEL,
	DETAIL_COLUMN_DSO,
	DETAIL_COLUMN_PID, /* plus one */
	DETAIL_COLUMN_OFFSET_STEP,
	DETAIL_COLUMN_LOCATION,
	DETAIL_COLUMNS
};

enum {
	CELL_COLUMN_STACK_STEP,
	CELL_COLUMN_THREAD,
	CELL_COLUMN_DETAIL,
	CELL_COLUMN_CPU, /* plus one */
	CELL_COLUMN_EVENT,
	CELL_COLUMN_FLAGS,
	CELL_COLUMN_SAMPLES,
	CELL_COLUMN_WEIGHT, /* these two are signed, and less what cell_model.h predicts */
	CELL_COLUMN_SECONDS,
	CELL_COLUMNS
};

enum {
	LIFE_COLUMN_LIFE_STEP,
	LIFE_COLUMN_ID,
	LIFE_COLUMNS
};

enum {
	NAMESAKE_BITS = 21,
	STORED_DEPTH_LIMIT = 8192, /* of a stack's locations */
	FRAME_DEPTH_LIMIT = 512,   /* of a location's frames */
	STORED_EVENT_LIMIT = 4096, /* in all that is read */
	DEFINITION_LIMIT =
		1 << 24, /* of one kind in a chunk, and of an interval's cells or details */
	FUNCTION_NAME_LIMIT = 64 << 10, /* longer texts are cut */
};
