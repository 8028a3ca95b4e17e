/* The life of a file of code, between a fake backend and fake loaders. */
#include "base/blob.h"
#include "code/code_files.h"
#include "code/remedy.h"
#include "runtime/jit_runtime.h"
#include "unit.h"

#define NR_IDS 8
#define ID(number) (CODE_IS_FILE | (number))
#define LONGEST_WAIT_NS (4 * NS_PER_S)
#define TABLE_ROOM (64 << 10)

static struct {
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

static void pass_time(uint64_t ns)
{
	code_files_run(rig.files, rig.now_ns += ns);
}

static struct code_files *set_up_with(bool has_budget)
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
	pass_time(NS_PER_S);
	return rig.files;
}

static struct code_files *set_up(void)
{
	return set_up_with(false);
}

static struct code_file *file_of(int number)
{
	return code_files_find(rig.files, ID(number));
}

/* Does what BPF does. Returns whether a loader is now at work on the file. */
static bool sample(int number)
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

static void send_part(struct load_reply reply, size_t size, uint8_t filling)
{
	scoped(free_p) void *bytes = memset(mem_zalloc(size), filling, size);
	scoped(worker_close_fds) struct worker_fds fds = WORKER_NO_FDS;

	fds.fd[0] = blob_from(bytes, size);
	code_files_on_reply(rig.files, &rig.request, &reply, &fds);
}

static void finish(enum trouble trouble, struct findings findings)
{
	code_files_on_reply(
		rig.files, &rig.request,
		&(struct load_reply){ LOAD_DONE, .trouble = trouble, .findings = findings },
		&WORKER_NO_FDS);
}

static void fail_with(enum trouble trouble)
{
	int saved_fd = stream_divert(STDERR_FILENO, "log");

	finish(trouble, (struct findings){ 0 });
	stream_restore(STDERR_FILENO, saved_fd);
}

static void load_with(size_t table_bytes, struct findings findings)
{
	uint8_t filling = rig.request.location.code_id;

	if (rig.request.want_table)
		send_part((struct load_reply){ LOADED_TABLE }, table_bytes, filling);
	if (rig.request.want_names)
		send_part((struct load_reply){ LOADED_NAMES }, 100, filling);
	finish(TROUBLE_NONE, findings);
}

static void load(void)
{
	load_with(1024, (struct findings){ 0 });
}

static void preload(int number, size_t table_bytes)
{
	rig.request = (struct load_request){ .want_table = true };
	assert_true(code_files_prepare(rig.files, &rig.request));
	send_part((struct load_reply){ LOADED_TABLE, .code_id = ID(number),
				       .findings.interpreter.kind = 1 },
		  table_bytes, number);
	finish(TROUBLE_NONE, (struct findings){ 0 });
}

/* Samples the file every 10 ms. */
static uint64_t time_to_next_try(int number)
{
	uint64_t from_ns = rig.now_ns;

	while (!sample(number) && rig.now_ns - from_ns < 7200 * NS_PER_S)
		pass_time(10 * NS_PER_MS);
	return rig.now_ns - from_ns;
}

static void assert_ready(int number)
{
	assert_int_equal(file_of(number)->life.state, FILE_READY);
	assert_int_equal(rig.entries[number].status, TABLE_READY);
	assert_non_null(file_of(number)->names.parts[NAMES_TABLE]);
	assert_false(sample(number));
}

TEST(sampled_file_is_loaded_once)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	assert_true(sample(1));
	assert_true(code_files_are_loading_from(files, 1));
	assert_false(sample(1));
	load();
	assert_ready(1);
	assert_false(code_files_are_loading_from(files, 1));
	assert_int_equal(code_files_use(files).files, 1);
}

TEST(preloaded_file_needs_only_its_names)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	preload(1, 1024);
	assert_int_equal(file_of(1)->life.state, FILE_SEEN);
	assert_true(rig.entries[1].has_interpreter && rig.interpreters[1]);
	assert_true(sample(1));
	assert_true(rig.request.want_names && !rig.request.want_table);
	load();
	assert_ready(1);
}

TEST(refused_table_takes_no_interpreter_slot)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	preload(1, 2 * (size_t)TABLE_ROOM);
	assert_false(rig.interpreters[1]);
	assert_int_equal(code_files_use(files).files, 0);
}

TEST(interpreter_that_found_no_slot_gets_one_later)
{
	scoped(code_files_free_p) struct code_files *files = set_up();
	const struct load_reply table = { LOADED_TABLE, .findings.interpreter.kind = 1 };

	rig.has_no_slot = true;
	preload(1, 1024);
	assert_true(sample(1) && rig.request.want_table);
	send_part(table, 1024, 1);
	send_part((struct load_reply){ LOADED_NAMES }, 100, 1);
	fail_with(TROUBLE_NONE);
	assert_non_null(strstr(read_file("log"), "too many interpreters"));
	assert_int_equal(rig.entries[1].status, TABLE_READY);

	rig.has_no_slot = false;
	assert_in_range(time_to_next_try(1), 1, LONGEST_WAIT_NS);
	send_part(table, 1024, 1);
	finish(TROUBLE_NONE, (struct findings){ 0 });
	assert_ready(1);
	assert_true(rig.entries[1].has_interpreter);
}

TEST(details_that_keep_getting_a_worker_killed_wait_long)
{
	scoped(code_files_free_p) struct code_files *files = set_up();
	int nr_tries = 0;

	files->map.settings.names.inlines = true;
	for (int i = 0; i < 100; i++, pass_time(NS_PER_S)) {
		if (!sample(1))
			continue;
		nr_tries++;
		send_part((struct load_reply){ LOADED_TABLE }, 1024, 1);
		send_part((struct load_reply){ LOADED_NAMES }, 100, 1);
		fail_with(TROUBLE_KILLED);
	}
	assert_in_range(nr_tries, 2, 5);
	assert_ready(1);
	code_files_trim(files, rig.state.drain);
	assert_true(sample(1) && rig.request.max_detail_bytes);
}

TEST(passing_failure_is_retried_with_back_off_however_long_it_lasts)
{
	for (enum trouble trouble = TROUBLE_GONE; trouble <= TROUBLE_TIMED_OUT; trouble++) {
		scoped(code_files_free_p) struct code_files *files = set_up();
		uint64_t wait_ns = 0;

		assert_true(sample(1));
		for (int i = 0; i < 40; i++) {
			uint64_t last_ns = wait_ns;

			fail_with(trouble);
			wait_ns = time_to_next_try(1);
			assert_in_range(wait_ns, last_ns, LONGEST_WAIT_NS);
		}
		assert_true(wait_ns >= NS_PER_S);
		load();
		assert_ready(1);
	}
}

TEST(failure_of_the_host_is_not_blamed_on_the_file)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	sample(1);
	fail_with(TROUBLE_NO_DESCRIPTORS);
	assert_null(strstr(read_file("log"), "/bin/x"));
	assert_int_equal(rig.entries[1].status, TABLE_MISSING);
	assert_non_null(strstr(remedy_for_stop(rig.files, file_of(1), STOP_NO_TABLE), "ulimit -n"));
	assert_non_null(strstr(remedy_for_names(rig.files, file_of(1)), "ulimit -n"));
}

TEST(table_stays_while_the_names_are_retried)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	sample(1);
	send_part((struct load_reply){ LOADED_TABLE }, 1024, 1);
	fail_with(TROUBLE_KILLED);
	assert_int_equal(rig.entries[1].status, TABLE_READY);
	assert_in_range(time_to_next_try(1), 1, LONGEST_WAIT_NS);
	assert_true(rig.request.want_names && !rig.request.want_table);
	load();
	assert_ready(1);
}

TEST(file_that_crashes_a_worker_is_retried_ever_more_rarely)
{
	scoped(code_files_free_p) struct code_files *files = set_up();
	uint64_t last_ns = 0;

	sample(1);
	for (int i = 0; i < 10; i++) {
		uint64_t wait_ns;

		fail_with(TROUBLE_CRASHED);
		/* A trim must not make it look new. */
		code_files_trim(files, ++rig.state.drain);
		wait_ns = time_to_next_try(1);
		assert_true(wait_ns > last_ns * 3 / 2);
		last_ns = wait_ns;
	}
	assert_true(last_ns > 10 * LONGEST_WAIT_NS);
	load();
	assert_ready(1);
}

TEST(crashes_are_remembered_between_rare_samples)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	for (int i = 0; i < 5; i++) {
		assert_true(sample(1));
		fail_with(TROUBLE_CRASHED);
		pass_time(60 * NS_PER_S);
		code_files_trim(files, ++rig.state.drain);
	}
	assert_non_null(file_of(1));
	assert_int_equal(file_of(1)->life.backoff.nr_failures, 5);
}

TEST(file_that_is_itself_at_fault_is_not_read_again)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	sample(1);
	fail_with(TROUBLE_BAD_HEADER);
	assert_non_null(strstr(read_file("log"), "/bin/x: its ELF header"));
	sample(2);
	fail_with(TROUBLE_NOT_ELF);
	pass_time(7200 * NS_PER_S);
	file_map_step(&files->map, file_of(1), ON_EVICTED);
	assert_false(sample(1) || sample(2));
	assert_int_equal(file_of(1)->life.state, FILE_FAILED_FOR_GOOD);
	assert_int_equal(rig.entries[1].status, TABLE_MISSING);
	assert_int_equal(rig.entries[2].status, TABLE_NOT_ELF);
}

TEST(least_recently_sampled_table_makes_room_and_comes_back)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	for (int number = 1; number <= 3; number++) {
		rig.state.drain++;
		assert_true(sample(number));
		load_with(TABLE_ROOM / 2, (struct findings){ 0 });
		rig.state.drain++;
		sample(1);
	}
	assert_int_equal(file_of(2)->life.state, FILE_EVICTED);
	assert_int_equal(rig.entries[2].code_id, 0);
	assert_ready(1);
	assert_true(sample(2));
	assert_true(rig.request.want_table && !rig.request.want_names);
	load();
	assert_ready(2);
}

/* A table of two fifths of the room. Its one rule covers the first page, and has cfa_off `number`.
 */
static void load_large(int number, bool is_runtime)
{
	enum {
		RULES_AT = TABLE_ROOM / 10 / 4 * 4,
		ROWS_AT = UNWIND_INDEX_AT + 2
	};
	uint32_t words[RULES_AT + 8] = { [UNWIND_INDEX_AT] = ROWS_AT + 1, ROWS_AT + 2, 0, 1 };
	struct unwind_table_header header = { .nr_pages = 1, .rules_at = RULES_AT, .nr_rows = 2 };
	struct unwind_rule rule = { .kind = UNWIND_OFFSET, .cfa_off = number };
	struct load_reply reply = { LOADED_TABLE, .findings.interpreter.kind = is_runtime };
	scoped(worker_close_fds) struct worker_fds fds = WORKER_NO_FDS;

	memcpy(words, &header, sizeof(header));
	memcpy(words + RULES_AT + 4, &rule, sizeof(rule));
	assert_true(sample(number) && rig.request.want_table);
	fds.fd[0] = blob_from(words, sizeof(words));
	code_files_on_reply(rig.files, &rig.request, &reply, &fds);
	send_part((struct load_reply){ LOADED_NAMES }, 100, number);
	finish(TROUBLE_NONE, (struct findings){ 0 });
}

static void assert_walked(int number, enum table_status in_backend)
{
	assert_int_equal(rig.entries[number].status, in_backend);
	assert_int_equal(code_file_table_status(file_of(number)), TABLE_READY);
	assert_int_equal(file_map_find_rule(&rig.files->map, file_of(number), 7).cfa_off, number);
	assert_int_equal(file_map_find_rule(&rig.files->map, file_of(number), 4096).kind,
			 UNWIND_NONE);
	assert_false(sample(number));
}

TEST(table_without_room_is_packed_until_there_is_some)
{
	scoped(code_files_free_p) struct code_files *files = set_up_with(true);

	for (int number = 1; number <= 4; number++, rig.state.drain += 5)
		load_large(number, false);
	code_files_trim(files, rig.state.drain);
	for (int number = 1; number <= 4; number++)
		assert_walked(number, number <= 2 ? TABLE_READY : TABLE_PENDING);

	rig.state.drain += 100;
	assert_false(sample(4));
	code_files_evict_idle(files, 50);
	code_files_trim(files, rig.state.drain);
	load_large(4, false);
	assert_walked(4, TABLE_READY);
	assert_int_equal(table_store_used_bytes(files->map.packed_tables), 0);
}

TEST(runtime_has_other_tables_packed_in_its_place)
{
	scoped(code_files_free_p) struct code_files *files = set_up_with(true);

	load_large(1, true);
	rig.state.drain++;
	load_large(2, false);
	load_large(3, true);
	assert_walked(1, TABLE_READY);
	assert_walked(2, TABLE_PENDING);
	assert_walked(3, TABLE_READY);
}

TEST(idle_table_is_evicted_before_any_is_packed)
{
	scoped(code_files_free_p) struct code_files *files = set_up_with(true);

	load_large(1, false);
	rig.state.drain += 100;
	load_large(2, false);
	load_large(3, false);
	assert_int_equal(file_of(1)->life.state, FILE_EVICTED);
	assert_walked(3, TABLE_READY);
}

TEST(names_that_were_wanted_again_outlast_a_pause)
{
	scoped(code_files_free_p) struct code_files *files = set_up_with(true);
	int nr_loads = 0;

	files->map.settings.max_name_bytes = 150;
	for (int i = 0; i < 5; i++) {
		if (sample(1)) {
			load();
			nr_loads++;
		}
		code_files_trim(files, rig.state.drain += 2 * HOT_DRAINS);
	}
	assert_int_equal(nr_loads, 2);
	code_files_trim(files, rig.state.drain += WARM_DRAINS);
	assert_null(file_of(1)->names.parts[NAMES_TABLE]);
}

TEST(idle_files_leave_nothing_behind)
{
	scoped(code_files_free_p) struct code_files *files = set_up();
	struct code_files_use use;

	preload(1, 1024);
	sample(2);
	load();
	sample(3);
	fail_with(TROUBLE_CRASHED);
	rig.state.drain += 100;
	code_files_evict_idle(files, 10);
	use = code_files_use(files);
	assert_int_equal(use.files + use.chunk_bytes + use.name_bytes + files->map.by_id.count, 0);
	assert_false(rig.interpreters[1]);
}

TEST(stripped_file_keeps_its_names_while_a_debug_file_is_sought)
{
	scoped(code_files_free_p) struct code_files *files = set_up();
	const struct findings stripped = { .lacks_debug_file = true };
	uint64_t serial;

	sample(1);
	load_with(1024, stripped);
	serial = file_of(1)->names.parts[NAMES_TABLE]->serial;
	for (int i = 0; i < 2; i++) {
		code_files_trim(files, rig.state.drain);
		assert_false(sample(1));
		pass_time(600 * NS_PER_S);
		code_files_trim(files, rig.state.drain);
		assert_true(sample(1) && rig.request.only_with_debug_file);
		if (i)
			send_part((struct load_reply){ LOADED_NAMES }, 200, 1);
		finish(TROUBLE_NONE, i ? (struct findings){ 0 } : stripped);
		assert_int_equal(file_of(1)->names.parts[NAMES_TABLE]->serial != serial, i);
	}
	pass_time(600 * NS_PER_S);
	code_files_trim(files, rig.state.drain);
	assert_ready(1);
}

TEST(daemon_seeks_a_debug_file_no_sooner_than_two_intervals_on)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	files->map.settings.interval_ns = 60 * NS_PER_S;
	sample(1);
	load_with(1024, (struct findings){ .lacks_debug_file = true });
	for (int minute = 1; minute <= 2; minute++) {
		pass_time(60 * NS_PER_S);
		code_files_trim(files, rig.state.drain);
		assert_int_equal(sample(1), minute == 2);
	}
}

TEST(file_is_fresh_until_the_clock_that_stamps_it_has_moved)
{
	const uint64_t tick_ns = 4 * NS_PER_MS, changed_ns = 100 * NS_PER_S + 7;

	assert_true(file_is_fresh(100, 7, changed_ns, tick_ns));
	assert_true(file_is_fresh(100, 7, changed_ns + 2 * tick_ns, tick_ns));
	assert_false(file_is_fresh(100, 7, changed_ns + 3 * tick_ns, tick_ns));
	assert_true(file_is_fresh(100, 0, changed_ns + 900 * NS_PER_MS, tick_ns));
	assert_false(file_is_fresh(100, 0, changed_ns + 1100 * NS_PER_MS, tick_ns));
	assert_false(file_is_fresh(160, 7, changed_ns, tick_ns));
}

TEST(runtime_that_one_process_denied_is_read_from_a_later_one)
{
	scoped(code_files_free_p) struct code_files *files = set_up();

	assert_true(sample(1));
	load_with(1024, (struct findings){ .needs_process = true, .was_denied = true });
	assert_false(sample(1));
	pass_time(NS_PER_S);
	assert_true(sample(1));
	assert_true(rig.request.want_table);
	send_part((struct load_reply){ LOADED_TABLE, .findings.interpreter.kind = 1 }, 1024, 1);
	finish(TROUBLE_NONE, (struct findings){ 0 });
	assert_true(rig.interpreters[1]);
	assert_int_equal(file_of(1)->life.state, FILE_READY);
}

TEST(programs_of_php_and_ruby_are_known_as_runtimes_but_not_their_extensions)
{
	assert_true(jit_runtime_of("/usr/bin/php8.2"));
	assert_true(jit_runtime_of("/usr/sbin/php-fpm8.2"));
	assert_true(jit_runtime_of("/usr/local/bin/ruby"));
	assert_false(jit_runtime_of("/gems/rubyeventmachine.so"));
}
