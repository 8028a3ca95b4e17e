/*
 * The file in which a process names its generated code: /tmp/perf-PID.map or, if it has none, the
 * jit-PID.dump that it has mapped. Any call here may hang, so only a worker makes it.
 */
#pragma once

#include "runtime/jit_map.h"
#include "workers/locate.h"

#define JIT_MAX_BYTES (32 << 20)	/* of a longer map, only the end is read */
#define JIT_MAX_DUMP_BYTES (1ULL << 30) /* that are new at one reading */

/* A process shows where its jitdump is by mapping it. */
struct jit_dump_mapping {
	uint64_t start, end;
	uint64_t inode; /* 0 if there is none */
	uint32_t device;
	char path[256]; /* a longer one is cut, so the file is found only while it is mapped */
};

/* All that is kept between two readings. It begins zeroed. */
struct jit_reading {
	uint64_t started_ticks; /* the process's start; 0 until it has been seen */
	uint64_t inode;
	uint64_t offset;	/* of the first line or record that has not been read */
	uint64_t fingerprint;	/* of some bytes before that */
	uint64_t changed_at_ns; /* the file's ctime, or 0 if a change might not alter it */
	uint64_t dump_bytes;	/* when it was last opened */
	struct jit_dump_mapping dump;
	/* Node lists the built-ins in its own file, which are most of its map but never asked for.
	 */
	struct jit_range runtime_text;
	uint32_t pid;
	uint32_t inner_pid; /* as it sees itself */
	uint32_t user;
	uint32_t runtime;
	uint32_t runtime_inode; /* of its file; overlayfs changes the bits above these */
	bool began_anew;	/* the entries replace all earlier ones */
};

/*
 * Fills `lines`, which is empty, with the new whole lines. -ENOENT if there is no map. One that is
 * refused gives -ELOOP if it is no regular file, -EKEYREJECTED if it is another user's, and -ESTALE
 * if it is older than the process.
 *
 * A write through mmap() may leave ctime alone, so a reading that is final, as frames are about to
 * be named, does not rely on it.
 */
int jit_file_read(const struct location *process, bool is_final, struct jit_reading *reading,
		  char_vec *lines);

/* Call after jit_file_read() has failed. If this is true, reading is for the dump from now on. */
bool jit_file_find_dump(struct jit_reading *reading);

/*
 * Returns a descriptor, to be read from reading->offset to reading->dump_bytes. Fails as
 * jit_file_read() does, and with -EFBIG if too much is new.
 */
int jit_file_open_dump(const struct location *process, struct jit_reading *reading);
