/*
 * The files of code that an earlier recording refers to. They are found, parsed and named by the
 * same workers as in a capture, but these calls wait for them, and need no privileges.
 */
#pragma once

#include "code/code_files.h"
#include "naming/raw_samples.h"

struct recorded_settings {
	struct name_settings names;
	const struct debug_sources *debug; /* or NULL; perf's ~/.debug is searched too */
	bool wants_tables;
};

/* What a recording says of a file. See workers/recorded_file.h for which file then serves. */
struct recorded_file {
	const char *path;
	const char *build_id; /* in lower-case hexadecimal; empty if it is unknown */
	/* Without a build ID, either this, for the vDSO of the kernel that is running, */
	bool is_own_vdso;
	/* or these. With an inode of 0, no file serves. */
	uint64_t inode;
	uint32_t device;
	uint32_t generation;	     /* 0 if unknown */
	uint64_t unchanged_since_ns; /* by the wall clock */
	struct code_layout layout;   /* if no table is wanted: lets a debug file serve alone */
};

struct recorded_files;

/* The strings of `settings` must outlive it. Logs why it fails. */
int recorded_files_new(struct recorded_settings settings, struct recorded_files **ret);
void recorded_files_free(struct recorded_files *files);
DEFINE_CLEANUP(struct recorded_files *, recorded_files_free)

/* Those that are searched, ending in NULL. */
char *const *recorded_files_directories(const struct recorded_files *files);

/* Returns the code ID for its frames. Copies what it needs, and opens nothing yet. */
uint64_t recorded_files_add(struct recorded_files *files, const struct recorded_file *file);

/*
 * Waits until the file has been loaded, or has failed. The result is valid until the next call
 * here. One that is nowhere to be found has TROUBLE_NOT_AS_RECORDED. NULL for a code ID that was
 * not added.
 */
const struct code_file *recorded_files_load(struct recorded_files *files, uint64_t code_id);

/*
 * If the frame lies in underived code of a loaded file (see unwind/code_parts.h), waits for its
 * rule. Returns whether the file's table is worth asking again.
 */
bool recorded_files_derive_rule(struct recorded_files *files, struct frame frame);

/* Loads it likewise, and returns a descriptor of the file that serves, or a negative errno. */
int recorded_files_open(struct recorded_files *files, uint64_t code_id);

/* Copies bytes from a file that has been loaded. False if it cannot. */
bool recorded_files_read(struct recorded_files *files, uint64_t code_id, uint64_t file_off,
			 void *to, size_t size);

/* The file turns out not to be the one that was mapped: from now on its frames get stand-ins. */
void recorded_files_disown(struct recorded_files *files, uint64_t code_id);

/* Loads the files of raw's user frames, and gives each frame its names or a stand-in. */
void recorded_files_name(struct recorded_files *files, struct raw_samples *raw);

/* For the aggregator. */
const struct code_files *recorded_files_code(const struct recorded_files *files);

/* Whether so much is loaded that the frames so far should be named, and the files trimmed. */
bool recorded_files_need_trim(const struct recorded_files *files);
void recorded_files_trim(struct recorded_files *files);
