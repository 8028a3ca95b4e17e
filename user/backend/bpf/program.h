/* The BPF programs and their maps, loaded and checked. */
#pragma once

#include "backend/bpf/full_build.h"
#include "backend/bpf/python_stage.h"
#include "backend/settings.h"
#include "kernel/diagnosis.h"
#include "sampler_abi.h"

struct program_fds {
	int files;
	int interpreters;
	int cgroup_sets;
	int table_chunks;
	int probe;
};

struct program {
	struct sampler_bpf *skeleton;
	struct direct_reads *direct_reads; /* NULL for the build that reads through a helper */
	struct python_stage python;
	struct full_build full;
	int types_fd; /* see kernel_types.h; the full build needs them too */
	char *types_path;
	volatile struct sampler_state *state;
	uint64_t *followed; /* NULL unless processes are followed */
	int on_event_fd;
	struct program_fds fds;
	int totals_fd;
	int ring_fd;
	int counts_fd;
	int count_maps[2]; /* counts holds the first at the start */
	size_t max_counts;
};

/*
 * Loads the programs, sets the targets and checks that BPF can find mappings. No sample is taken
 * until on_event_fd is attached to events. On failure, *fault says why. The descriptors belong to
 * the program.
 */
int program_load(const struct sampler_settings *settings, struct program **ret,
		 struct fault *fault);
void program_free(struct program *program);

/* Call for each file that is reported. If its name suggests Python, that walker begins to load. */
void program_expect_file(struct program *program, const char *path);

/*
 * For Python, waits until its walker is loaded. For any other runtime, or if Python's walker is
 * refused, starts to load the full build and does not wait.
 */
void program_load_walker(struct program *program, uint64_t interpreter_kind);

/* -EBADMSG if the file can be read, but does not describe a kernel. */
int program_check_btf(const char *path);

/* What the kernel has allocated for the maps, near enough, without the table chunks. */
size_t program_map_bytes(const struct program *program);

/* An mmapable array for table_chunks. Returns a descriptor or a negative errno. */
int program_create_chunk(size_t bytes);

/*
 * The kernel's own name for one of its addresses, valid until the next call. Empty if it has
 * none; NULL before Linux 5.13, which cannot be asked.
 */
const char *program_name_kernel_address(struct program *program, uint64_t address);

/* Removes every entry of a hash map from 64 bits to 8. */
void program_clear_map(int fd);
