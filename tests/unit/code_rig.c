#include "code_rig.h"

struct code_rig rig;

static int publish(void *context, const struct file_entry *entry)
{
	rig.entries[entry->code_id % NR_IDS] = *entry;
	return 0;
}

static int publish_interpreter(void *context, uint64_t code_id, const struct interpreter *found)
{
	rig.interpreters[code_id % NR_IDS] = !rig.has_no_slot;
	return rig.has_no_slot ? -E2BIG : 0;
}

static void withdraw(void *context, uint64_t code_id)
{
	rig.entries[code_id % NR_IDS] = (struct file_entry){ 0 };
	rig.interpreters[code_id % NR_IDS] = false;
}

static uint32_t last_sampled(void *context, uint64_t code_id)
{
	return rig.entries[code_id % NR_IDS].sampled_in_drain;
}

static void submit(void *context, const struct load_request *request, bool is_urgent)
{
	if (is_urgent) {
		rig.request = *request;
		rig.nr_requests++;
	}
}

void rig_pass_time(uint64_t ns)
{
	code_files_run(rig.files, rig.now_ns += ns);
}

struct code_files *rig_set_up_with(bool has_budget)
{
	memset(&rig, 0, sizeof(rig));
	rig.state.drain = 1;
	rig.ops = code_backend_in_user_space;
	rig.ops.publish = publish;
	rig.ops.publish_interpreter = publish_interpreter;
	rig.ops.withdraw = withdraw;
	rig.ops.last_sampled = last_sampled;
	rig.files = code_files_new(
		(struct code_backend){ &rig.ops, NULL, &rig.state, .wants_preloading = true },
		(struct load_queue){ NULL, submit },
		(struct code_settings){ NR_IDS, TABLE_ROOM, 1 << 20, has_budget, LONGEST_WAIT_NS });
	rig_pass_time(NS_PER_S);
	return rig.files;
}

struct code_files *rig_set_up(void)
{
	return rig_set_up_with(false);
}

struct code_file *rig_file_of(int number)
{
	return code_files_find(rig.files, ID(number));
}

bool rig_sample(int number)
{
	struct file_entry *entry = &rig.entries[number];
	unsigned int nr_requests = rig.nr_requests;

	entry->code_id = ID(number);
	entry->sampled_in_drain = rig.state.drain;
	if (!entry->reported) {
		entry->reported = true;
		code_files_on_report(rig.files,
				     &(struct location){ ID(number), .tid = 1, .path = "/bin/x" });
	}
	return rig.nr_requests > nr_requests && code_files_prepare(rig.files, &rig.request);
}

void rig_send_part(struct load_reply reply, size_t size, uint8_t filling)
{
	scoped(free_p) void *bytes = memset(mem_zalloc(size), filling, size);
	scoped(worker_close_fds) struct worker_fds fds = WORKER_NO_FDS;

	fds.fd[0] = blob_from(bytes, size);
	code_files_on_reply(rig.files, &rig.request, &reply, &fds);
}

void rig_finish(enum trouble trouble, struct findings findings)
{
	code_files_on_reply(
		rig.files, &rig.request,
		&(struct load_reply){ LOAD_DONE, .trouble = trouble, .findings = findings },
		&WORKER_NO_FDS);
}

void rig_fail_with(enum trouble trouble)
{
	int saved_fd = stream_divert(STDERR_FILENO, "log");

	rig_finish(trouble, (struct findings){ 0 });
	stream_restore(STDERR_FILENO, saved_fd);
}

void rig_load_with(size_t table_bytes, struct findings findings)
{
	uint8_t filling = rig.request.location.code_id;

	if (rig.request.want_table)
		rig_send_part((struct load_reply){ LOADED_TABLE }, table_bytes, filling);
	if (rig.request.want_names)
		rig_send_part((struct load_reply){ LOADED_NAMES }, 100, filling);
	rig_finish(TROUBLE_NONE, findings);
}

void rig_load(void)
{
	rig_load_with(1024, (struct findings){ 0 });
}

void rig_preload(int number, size_t table_bytes)
{
	rig.request = (struct load_request){ .want_table = true };
	assert_true(code_files_prepare(rig.files, &rig.request));
	rig_send_part((struct load_reply){ LOADED_TABLE, .code_id = ID(number),
					   .findings.interpreter.kind = 1 },
		      table_bytes, number);
	rig_finish(TROUBLE_NONE, (struct findings){ 0 });
}

uint64_t rig_time_to_next_try(int number)
{
	uint64_t from_ns = rig.now_ns;

	while (!rig_sample(number) && rig.now_ns - from_ns < 7200 * NS_PER_S)
		rig_pass_time(10 * NS_PER_MS);
	return rig.now_ns - from_ns;
}

void rig_assert_ready(int number)
{
	assert_int_equal(rig_file_of(number)->life.state, FILE_READY);
	assert_int_equal(rig.entries[number].status, TABLE_READY);
	assert_non_null(rig_file_of(number)->names.parts[NAMES_TABLE]);
	assert_false(rig_sample(number));
}
