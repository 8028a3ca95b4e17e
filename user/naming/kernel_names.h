/* Names for kernel frames, of modules and BPF programs too. */
#pragma once

#include "naming/raw_samples.h"
#include "symbols/kallsyms.h"

/* What naming the kernel's frames needs of a backend. */
struct kernel_source {
	void *context;
	/* Valid until the next call. Empty if it has no name; NULL if the kernel cannot be asked.
	 */
	const char *(*ask)(void *context, uint64_t address);
	/* Called every few milliseconds during a long read. NULL once sampling has stopped. */
	void (*keep_reading)(void *context);
	bool may_use_bpf;
};

struct kernel_extent {
	uint64_t start;
	uint64_t size;
};

/* The code that runs softirqs. Empty if it is hidden. */
struct kernel_extent kernel_names_find_softirqs(void);

/* Whether kptr_restrict, or the lack of CAP_SYSLOG, keeps kernel symbols from us. */
bool kernel_names_are_hidden(void);

/*
 * Names the new kernel frames by asking the kernel about each. That is cheap,
 * so it can be done while short-lived code is still there. Does nothing before Linux 5.13.
 */
void kernel_names_ask(struct kernel_source source, struct raw_samples *raw);

/* /proc/kallsyms, as it was while just these modules and BPF programs were loaded. */
struct kernel_table {
	struct kallsyms_table symbols;
	uint64_t loaded_hash;
};

/*
 * Names the kernel frames that are left, if there are any, with one pass over /proc/kallsyms.
 * Unless `kept` is NULL it takes them from there, and reads the file only if that is empty or out
 * of date.
 */
void kernel_names_read(struct kernel_source source, struct raw_samples *raw,
		       struct kernel_table *kept);
