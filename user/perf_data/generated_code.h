/*
 * Names for the code that recorded processes generated, from their perf maps. A map has neither
 * times nor a build ID, so it is used only if it can be that process's, and an address is named
 * only if the map gives it one name.
 */
#pragma once

#include "backend/perf/tasks.h"
#include "naming/raw_samples.h"
#include "perf_data/header.h"

struct generated_code {
	const struct header *header;
	char *const *directories; /* where the user may have put maps; ends in NULL */
	/* Private. */
	struct map processes;
	const char *problem; /* of the first process that lacks names */
	uint32_t problem_pid;
};

void generated_code_init(struct generated_code *code, const struct header *header,
			 char *const *directories);
void generated_code_free(struct generated_code *code);

/* Of all that the process generates until its next exec. */
uint64_t generated_code_id(const struct task *process);

/* Call when a stack has a frame with that code ID, and when any process exits. */
void generated_code_on_frame(struct generated_code *code, const struct task *process);
void generated_code_on_exit(struct generated_code *code, const struct task *process,
			    uint64_t time_ns);

/* Names those frames for good. */
void generated_code_name(struct generated_code *code, struct raw_samples *raw);

/* If frames have gone without names, logs why. */
void generated_code_warn(const struct generated_code *code, const char *name);
