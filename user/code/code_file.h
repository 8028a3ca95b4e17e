/* One file whose code is sampled, or all the generated code of one process. */
#pragma once

#include "code/blob_cache.h"
#include "code/file_life.h"
#include "code/jit_process.h"
#include "code/table_store.h"
#include "interpreter_abi.h"

#define GENERATED_CODE "[anonymous]" /* its path, and the name of its frames that have none */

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
	bool were_trimmed;	    /* once, so any that it has now were wanted again */
	struct backoff next_search; /* for a debug file */
	enum trouble namer_trouble; /* of the last time that its frames were named */
};

struct code_file {
	uint64_t code_id;
	struct file_life life;
	struct stored_table *table; /* NULL if it has none now */
	bool is_table_packed;	    /* so it is not the backend's: see packed_table.h */
	enum trouble table_trouble; /* why the load that is under way brought none */
	struct file_names names;
	struct jit_process *jit; /* NULL unless it stands for generated code */

	/* Of an interpreter whose walker is loaded late: see code_file_runs_language(). */
	struct file_range loop[MAX_LOOP_PARTS];

	char *path; /* as the first target to be sampled in it saw it; NULL if only preloaded */
	char build_id[BUILD_ID_TEXT_BYTES];
	uint64_t preload_key;
	uint32_t sampled_in_drain; /* as last read from the backend; 0 if never */
	uint32_t loading_from_drain;
	uint32_t preloaded_in_drain;
	uint8_t nr_hot_evictions; /* of its table, while it was being sampled */
	bool has_interpreter;	  /* that the backend has been told of */
	bool needs_process;	  /* its interpreter could not be read from the last one */
	bool awaits_interpreter;  /* for which the backend had no room */
	bool is_damaged;
	bool is_debug_file_alone; /* its names are from that, as the program was not found */
	bool is_out_of_sight;	  /* the process that it was last reported from */
	bool was_warned_of;
};

/* What a walk that comes to this file can do. */
enum table_status code_file_table_status(const struct code_file *file);

static inline bool code_file_is_loading(const struct code_file *file)
{
	return file->life.state == FILE_LOADING || (file->jit && file->jit->is_being_read);
}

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
