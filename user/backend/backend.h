/*
 * Where raw samples come from: BPF, or perf's ring buffers. All that follows is the same for both:
 * loading files, naming frames and cgroup sets, and adding up. Only the main thread calls a
 * backend.
 */
#pragma once

#include "backend/settings.h"
#include "backend/visits.h"
#include "cgroups/cgroup_sets.h"
#include "code/code_files.h"
#include "kernel/diagnosis.h"
#include "naming/raw_samples.h"

struct backend {
	const struct backend_ops *ops;
	const struct sampler_settings *settings;
	volatile struct sampler_state *state;
	struct code_backend code;
	struct cgroup_backend cgroups;
	uint64_t *followed; /* NULL unless processes are followed */
	int probe_fd;	    /* see workers/probe.h; -1 without BPF */
	size_t stack_bytes; /* that are copied; 0 if stacks are walked in place */
	size_t fixed_bytes; /* of its maps or rings, without the unwind tables */
	bool sees_kernel;
	bool is_per_task; /* so it misses a task that lives less than a period */

	/* What it feeds. These are set before any of the operations is called. */
	struct raw_samples *raw; /* two, by the parity of the epoch */
	struct code_files *files;
	struct cgroup_sets *cgroup_sets;
};

struct backend_totals {
	struct cpu_totals counted;
	uint64_t lost_to_missing_stack;
	uint64_t lost_to_unread_cgroup;
};

/* None of these fails, or waits for a worker. */
struct backend_ops {
	const char *name;
	void (*free)(struct backend *backend);
	void (*start)(struct backend *backend);
	/* No sample is taken after this returns. It may be called twice, or without start(). */
	void (*stop)(struct backend *backend);
	/* Handles what has arrived. Returns when to call it again at the latest. */
	uint64_t (*read)(struct backend *backend);
	/*
	 * Adds the samples so far to the raw ones, and counts state->drain up. With is_last, it
	 * adds the deferred samples too, however far their walks have got.
	 */
	void (*drain)(struct backend *backend, bool is_last);
	/* Whether it has deferred samples that wait for something other than a file's table. */
	bool (*has_deferred_samples)(const struct backend *backend);
	/* Adds the deferred samples that belong to an epoch that has ended. */
	void (*release_epoch)(struct backend *backend, uint32_t epoch);
	/* Whether it has reported no new file and no cgroup set since the last call. */
	bool (*is_calm)(struct backend *backend);
	/* Forgets which stacks it has sent. Called after the epoch has changed, and two drains. */
	void (*forget_stacks)(struct backend *backend);
	/* Of all epochs so far that have the parity of this one. */
	struct backend_totals (*totals)(const struct backend *backend, uint32_t epoch);
	/* As ask() in naming/kernel_names.h. */
	const char *(*name_kernel_address)(struct backend *backend, uint64_t address);

	/* For a wall-clock profile, a backend has either this, which alone may fail, */
	int (*open_visits)(struct backend *backend, struct visit_fds *ret, struct fault *fault);
	/* or this, which sets the labels and the user stack, and adds that to the raw samples. */
	void (*describe_thread)(struct backend *backend, const struct copied_thread *thread,
				struct count_key *ret);
};

/*
 * These add what should wake the agent to epoll_fd, and log nothing. settings must outlive the
 * backend.
 */
int bpf_backend_new(const struct sampler_settings *settings, int epoll_fd, struct backend **ret,
		    struct fault *fault);
int perf_backend_new(const struct sampler_settings *settings, int epoll_fd, struct backend **ret,
		     struct fault *fault);

/* Chooses between those. Logs why it fails, and why it does without BPF. */
int backend_open(const struct sampler_settings *settings, int epoll_fd, struct backend **ret);

/* Those of the targets, as /proc shows them now. The caller frees it. */
pid_vec backend_list_processes(const struct backend *backend);

static inline struct raw_samples *backend_raw(const struct backend *backend, uint32_t epoch)
{
	return &backend->raw[epoch % 2];
}

/* As code_files_on_stop(), for a walk that cannot be resumed. Its stack is in the raw samples. */
static inline enum stop backend_on_stop(const struct backend *backend, const struct count_key *key)
{
	scoped(vec_free) frame_vec frames = { 0 };

	if (key->stop != STOP_TABLE_PENDING ||
	    !raw_samples_user_frames(backend_raw(backend, key->epoch), key, &frames))
		return key->stop;
	return code_files_on_stop(backend->files, *vec_last(&frames), key->stop);
}
