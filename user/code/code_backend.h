/*
 * What the files of code need from those around them: a backend, whose walks must see their
 * entries and tables; loaders; and limits. A test gives its own of each.
 */
#pragma once

#include "symbols/symbolizer.h"
#include "workers/load_messages.h"

struct code_backend {
	const struct code_backend_ops *ops;
	void *context;
	/* For the number of the drain, files_version, files_full and full_build. */
	volatile struct sampler_state *state;
	uint64_t identity_key; /* with which loaders work out code IDs where BPF does not */
	bool wants_preloading; /* it walks best with the tables at hand */
};

/* Those that return int give zero or a negative errno. */
struct code_backend_ops {
	/* Adds or replaces an entry. -E2BIG if some must be withdrawn first. */
	int (*publish)(void *context, const struct file_entry *entry);
	/* Comes before the entry that says has_interpreter. -ENOTSUP if it walks no interpreters.
	 */
	int (*publish_interpreter)(void *context, uint64_t code_id,
				   const struct interpreter *interpreter);
	/* Of both, so that the next sample in the file reports it. */
	void (*withdraw)(void *context, uint64_t code_id);
	/* The drain in which a published file was last sampled, or 0 if it keeps no record. */
	uint32_t (*last_sampled)(void *context, uint64_t code_id);

	/* Maps zeroed memory for tables, and gives a descriptor of it or -1. The caller frees both.
	 */
	int (*map_chunk)(void *context, size_t size, void **ret, int *ret_fd);
	/* Returns once no walk can still be reading a table that was withdrawn before the call. */
	int (*publish_chunk)(void *context, uint32_t index, int fd);
	void (*withdraw_chunk)(void *context, uint32_t index);
};

/* For a backend that walks in user space, and so asks code_files_look_up(). It needs no context. */
extern const struct code_backend_ops code_backend_in_user_space;

struct load_queue {
	void *context;
	/* As loader_pool_submit(). No reply may come during the call. */
	void (*submit)(void *context, const struct load_request *request, bool is_urgent);
};

struct code_settings {
	size_t max_files; /* that are published */
	size_t max_table_bytes;
	size_t max_name_bytes;
	bool has_budget;	  /* of memory, and runs for long: what is in use should stay */
	uint64_t longest_wait_ns; /* after a passing failure */
	struct name_settings names;
	uint64_t interval_ns; /* of a daemon; or 0 */
};
