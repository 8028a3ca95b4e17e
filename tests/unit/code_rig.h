/* The files of code, between a fake backend and fake loaders. Files go by numbers. */
#pragma once

#include "base/blob.h"
#include "code/code_files.h"
#include "unit.h"

#define NR_IDS 8
#define ID(number) (CODE_IS_FILE | (number))
#define LONGEST_WAIT_NS (4 * NS_PER_S)
#define TABLE_ROOM (64 << 10)

extern struct code_rig {
	struct sampler_state state;
	struct code_backend_ops ops;
	struct file_entry entries[NR_IDS]; /* with a code ID of 0 if there is none */
	bool interpreters[NR_IDS];
	bool has_no_slot; /* for an interpreter */
	struct load_request request;
	unsigned int nr_requests; /* that were urgent */
	struct code_files *files;
	uint64_t now_ns;
} rig;

void rig_pass_time(uint64_t ns);
struct code_files *rig_set_up_with(bool has_budget);
struct code_files *rig_set_up(void);
struct code_file *rig_file_of(int number);

/* Does what BPF does. Returns whether a loader is now at work on the file. */
bool rig_sample(int number);

void rig_send_part(struct load_reply reply, size_t size, uint8_t filling);
void rig_finish(enum trouble trouble, struct findings findings);
void rig_fail_with(enum trouble trouble);
void rig_load_with(size_t table_bytes, struct findings findings);
void rig_load(void);
void rig_preload(int number, size_t table_bytes);

/* Samples the file every 10 ms. */
uint64_t rig_time_to_next_try(int number);

void rig_assert_ready(int number);
