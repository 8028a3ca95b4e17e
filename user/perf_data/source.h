/*
 * The records of a perf.data in the order in which they were written, from a file or a pipe,
 * decompressed. Those that describe the recording go to its header instead. The layouts are in the
 * kernel's tools/perf/Documentation/perf.data-file-format.txt.
 */
#pragma once

#include <zstd.h>

#include "format/input.h"
#include "perf_data/header.h"

/* perf's own types, beyond the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_PADDED = 83,
};

struct record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
};

enum source_flaw {
	FLAW_NONE,
	FLAW_UNFINISHED, /* perf has not written its header again, as it does last */
	FLAW_CUT,
	FLAW_DAMAGED,
};

struct source {
	struct input *input;
	struct header *header;
	enum source_flaw flaw;
	uint64_t offset; /* of the next record, or of the flaw */
	/* Private. */
	int fd;	      /* for pread(); -1 for the format of pipes */
	uint64_t end; /* of the records in the file */
	size_t at;    /* where `offset` is in input->data */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	bool zstd_has_more;
	byte_vec unpacked;
	size_t unpacked_at;
};

/* Reads the header. Logs why it fails; free it anyway. */
int source_open(struct source *source, struct input *input, struct header *header);
void source_free(struct source *source);

/*
 * 1 with a record that is valid until the next call, or 0 at the end or at a flaw. Otherwise a
 * negative errno, and it has logged why.
 */
int source_next(struct source *source, struct record *ret);

/* Logs what a flaw has cost. */
void source_warn(const struct source *source);
