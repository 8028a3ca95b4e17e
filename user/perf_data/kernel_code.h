/*
 * The code of the kernel that was recorded: its own, its modules', and what it generated, as for
 * BPF. Names come from the running kernel if that is the same one, or from a kallsyms that perf has
 * kept.
 */
#pragma once

#include "backend/perf/space.h"
#include "naming/raw_samples.h"
#include "perf_data/fields.h"

struct kernel_code {
	const struct header *header;
	char *const *directories; /* laid out as ~/.debug; ends in NULL */
	const char *root;	  /* of /proc and /sys: empty, but in tests */
	/* Private. */
	struct space *space;
	struct string_pool labels;
	struct map modules;
	struct build_id build_id;
	char anchor[32]; /* the symbol, such as _text, whose address the recording gives */
	uint64_t anchor_address, end;
	enum {
		KALLSYMS_NOT_SOUGHT,
		KALLSYMS_MISSING,
		KALLSYMS_FOUND,
	} state;
	char *own_kallsyms;
	char *kallsyms; /* its path */
	uint64_t shift; /* from the recording's addresses to those in it */
	bool is_running, lacks_names;
};

void kernel_code_init(struct kernel_code *kernel, const struct header *header,
		      char *const *directories, const char *root);
void kernel_code_free(struct kernel_code *kernel);

void kernel_code_on_mapping(struct kernel_code *kernel, const struct recorded_mapping *mapping);

/* For a PERF_RECORD_KSYMBOL. */
void kernel_code_on_symbol(struct kernel_code *kernel, const struct record *record);

/* What stands for an address, as of now, in raw samples. It is never 0. */
uint64_t kernel_code_frame(struct kernel_code *kernel, uint64_t address);

/* Likewise for a frame that has only this name, such as "[guest]". */
uint64_t kernel_code_label(struct kernel_code *kernel, const char *name);

/* Whether the frame has no function of its own, so that a run of them says no more than one. */
bool kernel_code_is_label(uint64_t frame);

/* Whether it is proven to be the kernel that is running. */
bool kernel_code_is_running(struct kernel_code *kernel);

void kernel_code_name(const struct kernel_code *kernel, struct raw_samples *raw);

/* If frames have gone without names, logs why, and how to supply them. */
void kernel_code_warn(const struct kernel_code *kernel, const char *name);
