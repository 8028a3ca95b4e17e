/* The bytes of a file or a pipe, decompressed if they are gzip's. */
#pragma once

#include <zlib.h>

#include "base/vec.h"

struct input {
	const char *name; /* for messages */
	int fd;		  /* which `file` owns */
	gzFile file;
	char_vec data; /* read, and not yet taken away by the reader */
	uint64_t nr_read;
	uint64_t file_bytes;  /* 0 for a pipe */
	uint64_t line_number; /* these two are for lines.h */
	uint64_t nr_skipped_lines;
	bool has_ended;
	enum {
		INPUT_BYTES,
		INPUT_UTF16_LE,
		INPUT_UTF16_BE,
	} encoding;
	byte_vec undecoded;
};

/* Takes fd, and reads the first block. UTF-16 comes as UTF-8. Logs why it fails; free it anyway. */
int input_open(struct input *input, int fd, const char *name);
void input_free(struct input *input);

/* Adds a block to `data`, or sets has_ended. Logs why it fails. */
int input_read_more(struct input *input);

/* Refuses a file that is known to be larger than max_bytes. Logs why. */
int input_check_size(const struct input *input, uint64_t max_bytes);
