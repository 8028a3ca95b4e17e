/*
 * The files that a recording's processes have mapped, and what it gives to know each by: a build ID
 * in the mapping, one in the header, or an inode.
 */
#pragma once

#include "naming/recorded_files.h"
#include "perf_data/fields.h"

#define MAX_MAPPED_FILES (1 << 18)

struct mapped_files {
	const struct header *header;
	struct recorded_files *recorded;
	/* Private. */
	struct map files;
	struct string_pool paths;
	u32_vec latest; /* by the ID of the path: the last new file there */
};

void mapped_files_init(struct mapped_files *files, const struct header *header,
		       struct recorded_files *recorded);
void mapped_files_free(struct mapped_files *files);

/* Whether a mapping of that name holds code that its process has written. */
bool mapped_is_generated(const char *path);

/* The file's number, from 1; or 0 if there are too many. */
uint32_t mapped_files_add(struct mapped_files *files, const struct recorded_mapping *mapping,
			  uint64_t time_ns);

/* Whether it is a vDSO that the recording gives no build ID for, and that has no code ID yet. */
bool mapped_files_is_unknown_vdso(const struct mapped_files *files, uint32_t number);

/* For such a one, before its code ID is asked for: it is that of the running kernel. */
void mapped_files_take_own_vdso(struct mapped_files *files, uint32_t number);

/* Ask once a sample needs it: in a pipe, a build ID comes later than the mapping. */
uint64_t mapped_files_code_id(struct mapped_files *files, uint32_t number);

/* After their frames have been named: logs which lack names or may have wrong ones. */
void mapped_files_warn(const struct mapped_files *files, const char *name);
