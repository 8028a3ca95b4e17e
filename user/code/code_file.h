/* One file whose code is sampled, or all the generated code of one process. */
#pragma once

#include "code/blob_cache.h"
#include "code/file_life.h"
#include "code/jit_process.h"
#include "code/table_store.h"
#include "interpreter_abi.h"
#include "workers/locate.h"

#define GENERATED_CODE "[anonymous]" /* its path, and the name of its frames that have none */

/* See code_file_is_in_use(). */
#define HOT_DRAINS 3
#define WARM_DRAINS 30
#define LONGEST_PAUSE_DRAINS 300

#define LARGE_BLOB_BYTES (256 << 10) /* a table or names that take some milliseconds to build */

enum names_part {
	NAMES_TABLE,
	NAMES_DETAILS,
	NR_NAMES_PARTS
};

enum names_state {
	NAMES_WANTED,	  /* a load that failed may have left a part */
	NAMES_LOADED,	  /* all that the file has, which may be none */
	NAMES_IMPROVABLE, /* likewise, but a debug file would give more */
	NAMES_REFUSED,	  /* the budget had no room for refused_bytes of them */
};

struct file_names {
	enum names_state state;
	struct cached_blob *parts[NR_NAMES_PARTS];
	size_t refused_bytes;
	struct backoff next_try;    /* after they were refused */
	struct backoff next_search; /* for a debug file */
	enum trouble namer_trouble; /* of the last time that its frames were named */
};

/* Which tables are compressed last. */
enum table_rank {
	RANK_ORDINARY,
	RANK_HAS_CUT_WALKS, /* being compressed has cost a stack some frames */
	RANK_TRIED_WHOLE,   /* and it has been loaded again for that, which is done once */
};

struct table_sizes {
	size_t whole;
	size_t compressed; /* 0 if it may not be */
};

/* Of a file whose table is partial. */
struct wanted_parts {
	u32_vec numbers; /* the first are those that a loader has been asked for */
	bool is_being_derived;
	enum trouble trouble; /* of the last request */
	struct backoff backoff;
	struct location location;
};

struct code_file {
	uint64_t code_id;
	struct file_life life;
	struct stored_table *table; /* NULL if it has none now */
	bool is_table_compressed;   /* so it is not the backend's: see compressed_table.h */
	bool is_table_partial;	    /* it has underived code: see derived_parts.h */
	enum table_rank table_rank;
	struct table_sizes refused_table; /* if the last one found no room */
	struct wanted_parts *parts;	  /* NULL unless it has had a partial table */
	enum trouble table_trouble;	  /* why the load that is under way brought none */
	struct file_names names;
	struct jit_process *jit; /* NULL unless it stands for generated code */

	/* Of an interpreter whose walker is loaded late: see code_file_runs_language(). */
	struct file_range loop[MAX_LOOP_PARTS];

	char *path; /* as the first target to be sampled in it saw it; NULL if only preloaded */
	char build_id[BUILD_ID_TEXT_BYTES];
	uint64_t preload_key;
	uint32_t sampled_in_drain; /* as last read from the backend; 0 if never */
	uint32_t first_sampled_in_drain;
	uint32_t longest_pause; /* in drains, of those that ended with a report */
	uint32_t loading_from_drain;
	uint32_t preloaded_in_drain;
	uint8_t nr_hot_evictions; /* of its table, while it was being sampled */
	bool has_interpreter;	  /* that the backend has been told of */
	bool needs_process;	  /* its interpreter could not be read from the last one */
	bool awaits_interpreter;  /* for which the backend had no room */
	bool holds_dotnet;	  /* its runtime, as a single-file program does */
	bool is_large;		  /* it has had a table or names of LARGE_BLOB_BYTES */
	bool is_damaged;
	bool is_debug_file_alone; /* its names are from that, as the program was not found */
	bool is_out_of_sight;	  /* the process that it was last reported from */
	bool was_warned_of;
};

/* What a walk that comes to this file can do. */
enum table_status code_file_table_status(const struct code_file *file);

static inline bool code_file_is_loading(const struct code_file *file)
{
	return file->life.state == FILE_LOADING || (file->jit && file->jit->is_being_read) ||
	       (file->parts && file->parts->is_being_derived);
}

/* Notes that the backend has reported a sample in it. */
void code_file_note_report(struct code_file *file, uint32_t drain);

/*
 * Whether it is likely to be sampled again soon, so that to drop what it has would only cost a
 * load. Where many programs share a CPU, one that never rests can go long without a sample. So a
 * file may pause for twice as long as it has been sampled, from HOT_DRAINS to WARM_DRAINS. If that
 * proves too short, it may pause for twice as long as it did, so it is loaded only a few times.
 */
bool code_file_is_in_use(const struct code_file *file, uint32_t drain);

static inline uint32_t code_file_last_used(const struct code_file *file)
{
	return MAX(file->sampled_in_drain, file->preloaded_in_drain);
}

/* Whether a frame at this offset stands for functions of PHP, Ruby or Perl. */
static inline bool code_file_runs_language(const struct code_file *file, uint64_t file_off)
{
	for (size_t i = 0; i < MAX_LOOP_PARTS; i++)
		if (file_off - file->loop[i].file_off < file->loop[i].size)
			return true;
	return false;
}

/* Once for each file, and seldom once many files have had one. */
void code_file_warn(struct code_file *file, const char *problem);
