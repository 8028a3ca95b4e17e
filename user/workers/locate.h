/* Opening the very file that a target has mapped. Any call here may hang, so only a worker makes
 * it. */
#pragma once

#include <sys/stat.h>

#include "base/vec.h"
#include "elf/code_layout.h"
#include "sampler_abi.h"
#include "workers/fetch_messages.h"

#define LOCATION_PATH_BYTES (MAX_PATH_BYTES + MAX_NAME_BYTES + 8)
#define ANY_START UINT64_MAX

struct location {
	uint64_t code_id; /* 0 if not yet known */
	uint64_t start;	  /* of the mapping */
	uint64_t end;
	uint64_t size;
	uint64_t inode;
	uint32_t device; /* in the kernel's encoding */
	uint32_t tid;
	uint32_t mount_namespace;
	uint32_t origin;
	/* Only without BPF: */
	uint64_t identity_key;
	uint64_t mapped_at_ns; /* by the wall clock, while the code ID is not known */
	/* Only for ORIGIN_RECORDED, and for a file whose debug file has been fetched: */
	struct code_layout layout; /* unless it is unknown, a debug file can serve alone */
	uint32_t generation;	   /* of the inode; 0 if unknown */
	char build_id[BUILD_ID_TEXT_BYTES];
	char path[LOCATION_PATH_BYTES];
};

/*
 * Returns a descriptor or a negative errno, -ESTALE if the file is gone or has changed. Fills in a
 * code ID that was not known. *ret_status is from before the file's identity was checked, so the
 * bytes are that identity's for as long as the status stays the same.
 */
int locate_open(struct location *location, int probe_fd, int host_root_fd, struct stat *ret_status);

/*
 * An O_PATH descriptor of the root directory that the target saw, or a negative errno. If the
 * target is gone, it is that of a process in its mount namespace that had started by then. A
 * namespace's number is soon used again, so only one as old as the target is sure to have shared
 * it.
 */
int locate_root(const struct location *location, uint64_t started_by_ticks);

/* Appends a struct location for each executable mapping of a file in the process. */
void locate_mapped_files(uint32_t pid, byte_vec *locations);
