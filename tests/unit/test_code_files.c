/* The life of a file of code, between a fake backend and fake loaders. */
#include <errno.h>

#include "code/remedy.h"
#include "code_rig.h"
#include "runtime/jit_runtime.h"

TEST(sampled_file_is_loaded_once)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	assert_true(rig_sample(1));
	assert_true(code_files_are_loading_from(files, 1));
	assert_false(rig_sample(1));
	rig_load();
	rig_assert_ready(1);
	assert_false(code_files_are_loading_from(files, 1));
	assert_int_equal(code_files_use(files).files, 1);
}

TEST(preloaded_file_needs_only_its_names)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	rig_preload(1, 1024);
	assert_int_equal(rig_file_of(1)->life.state, FILE_SEEN);
	assert_true(rig.entries[1].has_interpreter && rig.interpreters[1]);
	assert_true(rig_sample(1));
	assert_true(rig.request.want_names && !rig.request.want_table);
	rig_load();
	rig_assert_ready(1);
}

TEST(refused_table_takes_no_interpreter_slot)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	rig_preload(1, 2 * (size_t)TABLE_ROOM);
	assert_false(rig.interpreters[1]);
	assert_int_equal(code_files_use(files).files, 0);
}

TEST(interpreter_that_found_no_slot_gets_one_later)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	const struct load_reply table = { LOADED_TABLE, .findings.interpreter.kind = 1 };

	rig.has_no_slot = true;
	rig_preload(1, 1024);
	assert_true(rig_sample(1) && rig.request.want_table);
	rig_send_part(table, 1024, 1);
	rig_send_part((struct load_reply){ LOADED_NAMES }, 100, 1);
	rig_fail_with(TROUBLE_NONE);
	assert_non_null(strstr(read_file("log"), "too many interpreters"));
	assert_int_equal(rig.entries[1].status, TABLE_READY);

	rig.has_no_slot = false;
	assert_in_range(rig_time_to_next_try(1), 1, LONGEST_WAIT_NS);
	rig_send_part(table, 1024, 1);
	rig_finish(TROUBLE_NONE, (struct findings){ 0 });
	rig_assert_ready(1);
	assert_true(rig.entries[1].has_interpreter);
}

TEST(details_that_keep_getting_a_worker_killed_wait_long)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	int nr_tries = 0;

	files->map.settings.names.inlines = true;
	for (int i = 0; i < 100; i++, rig_pass_time(NS_PER_S)) {
		if (!rig_sample(1))
			continue;
		nr_tries++;
		rig_send_part((struct load_reply){ LOADED_TABLE }, 1024, 1);
		rig_send_part((struct load_reply){ LOADED_NAMES }, 100, 1);
		rig_fail_with(TROUBLE_KILLED);
	}
	assert_in_range(nr_tries, 2, 5);
	rig_assert_ready(1);
	code_files_trim(files, rig.state.drain);
	assert_true(rig_sample(1) && rig.request.max_detail_bytes);
}

TEST(passing_failure_is_retried_with_back_off_however_long_it_lasts)
{
	for (enum trouble trouble = TROUBLE_GONE; trouble <= TROUBLE_TIMED_OUT; trouble++) {
		scoped(code_files_free_p) struct code_files *files = rig_set_up();
		uint64_t wait_ns = 0;

		assert_true(rig_sample(1));
		for (int i = 0; i < 40; i++) {
			uint64_t last_ns = wait_ns;

			rig_fail_with(trouble);
			wait_ns = rig_time_to_next_try(1);
			assert_in_range(wait_ns, last_ns, LONGEST_WAIT_NS);
		}
		assert_true(wait_ns >= NS_PER_S);
		rig_load();
		rig_assert_ready(1);
	}
}

TEST(failure_of_the_host_is_not_blamed_on_the_file)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	rig_sample(1);
	rig_fail_with(TROUBLE_NO_DESCRIPTORS);
	assert_null(strstr(read_file("log"), "/bin/x"));
	assert_int_equal(rig.entries[1].status, TABLE_MISSING);
	assert_non_null(
		strstr(remedy_for_stop(rig.files, rig_file_of(1), STOP_NO_TABLE), "ulimit -n"));
	assert_non_null(strstr(remedy_for_names(rig.files, rig_file_of(1)), "ulimit -n"));
}

TEST(table_stays_while_the_names_are_retried)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	rig_sample(1);
	rig_send_part((struct load_reply){ LOADED_TABLE }, 1024, 1);
	rig_fail_with(TROUBLE_KILLED);
	assert_int_equal(rig.entries[1].status, TABLE_READY);
	assert_in_range(rig_time_to_next_try(1), 1, LONGEST_WAIT_NS);
	assert_true(rig.request.want_names && !rig.request.want_table);
	rig_load();
	rig_assert_ready(1);
}

TEST(file_that_crashes_a_worker_is_retried_ever_more_rarely)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	uint64_t last_ns = 0;

	rig_sample(1);
	for (int i = 0; i < 10; i++) {
		uint64_t wait_ns;

		rig_fail_with(TROUBLE_CRASHED);
		/* A trim must not make it look new. */
		code_files_trim(files, ++rig.state.drain);
		wait_ns = rig_time_to_next_try(1);
		assert_true(wait_ns > last_ns * 3 / 2);
		last_ns = wait_ns;
	}
	assert_true(last_ns > 10 * LONGEST_WAIT_NS);
	rig_load();
	rig_assert_ready(1);
}

TEST(crashes_are_remembered_between_rare_samples)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	for (int i = 0; i < 5; i++) {
		assert_true(rig_sample(1));
		rig_fail_with(TROUBLE_CRASHED);
		rig_pass_time(60 * NS_PER_S);
		code_files_trim(files, ++rig.state.drain);
	}
	assert_non_null(rig_file_of(1));
	assert_int_equal(rig_file_of(1)->life.backoff.nr_failures, 5);
}

TEST(file_that_is_itself_at_fault_is_not_read_again)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	rig_sample(1);
	rig_fail_with(TROUBLE_BAD_HEADER);
	assert_non_null(strstr(read_file("log"), "/bin/x: its ELF header"));
	rig_sample(2);
	rig_fail_with(TROUBLE_NOT_ELF);
	rig_pass_time(7200 * NS_PER_S);
	file_map_step(&files->map, rig_file_of(1), ON_EVICTED);
	assert_false(rig_sample(1) || rig_sample(2));
	assert_int_equal(rig_file_of(1)->life.state, FILE_FAILED_FOR_GOOD);
	assert_int_equal(rig.entries[1].status, TABLE_MISSING);
	assert_int_equal(rig.entries[2].status, TABLE_NOT_ELF);
}

TEST(least_recently_sampled_table_makes_room_and_comes_back)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	for (int number = 1; number <= 3; number++) {
		rig.state.drain++;
		assert_true(rig_sample(number));
		rig_load_with(TABLE_ROOM / 2, (struct findings){ 0 });
		rig.state.drain++;
		rig_sample(1);
	}
	assert_int_equal(rig_file_of(2)->life.state, FILE_EVICTED);
	assert_int_equal(rig.entries[2].code_id, 0);
	rig_assert_ready(1);
	assert_true(rig_sample(2));
	assert_true(rig.request.want_table && !rig.request.want_names);
	rig_load();
	rig_assert_ready(2);
}

TEST(idle_files_leave_nothing_behind)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	struct code_files_use use;

	rig_preload(1, 1024);
	rig_sample(2);
	rig_load();
	rig_sample(3);
	rig_fail_with(TROUBLE_CRASHED);
	rig.state.drain += 100;
	code_files_evict_idle(files, 10);
	use = code_files_use(files);
	assert_int_equal(use.files + use.chunk_bytes + use.name_bytes + files->map.by_id.count, 0);
	assert_false(rig.interpreters[1]);
}

TEST(stripped_file_keeps_its_names_while_a_debug_file_is_sought)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	const struct findings stripped = { .lacks_debug_file = true };
	uint64_t serial;

	rig_sample(1);
	rig_load_with(1024, stripped);
	serial = rig_file_of(1)->names.parts[NAMES_TABLE]->serial;
	for (int i = 0; i < 2; i++) {
		code_files_trim(files, rig.state.drain);
		assert_false(rig_sample(1));
		rig_pass_time(600 * NS_PER_S);
		code_files_trim(files, rig.state.drain);
		assert_true(rig_sample(1) && rig.request.only_with_debug_file);
		if (i)
			rig_send_part((struct load_reply){ LOADED_NAMES }, 200, 1);
		rig_finish(TROUBLE_NONE, i ? (struct findings){ 0 } : stripped);
		assert_int_equal(rig_file_of(1)->names.parts[NAMES_TABLE]->serial != serial, i);
	}
	rig_pass_time(600 * NS_PER_S);
	code_files_trim(files, rig.state.drain);
	rig_assert_ready(1);
}

TEST(daemon_seeks_a_debug_file_no_sooner_than_two_intervals_on)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	files->map.settings.interval_ns = 60 * NS_PER_S;
	rig_sample(1);
	rig_load_with(1024, (struct findings){ .lacks_debug_file = true });
	for (int minute = 1; minute <= 2; minute++) {
		rig_pass_time(60 * NS_PER_S);
		code_files_trim(files, rig.state.drain);
		assert_int_equal(rig_sample(1), minute == 2);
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
	scoped(code_files_free_p) struct code_files *files = rig_set_up();

	assert_true(rig_sample(1));
	rig_load_with(1024, (struct findings){ .needs_process = true, .was_denied = true });
	assert_false(rig_sample(1));
	rig_pass_time(NS_PER_S);
	assert_true(rig_sample(1));
	assert_true(rig.request.want_table);
	rig_send_part((struct load_reply){ LOADED_TABLE, .findings.interpreter.kind = 1 }, 1024, 1);
	rig_finish(TROUBLE_NONE, (struct findings){ 0 });
	assert_true(rig.interpreters[1]);
	assert_int_equal(rig_file_of(1)->life.state, FILE_READY);
}

TEST(programs_of_php_and_ruby_are_known_as_runtimes_but_not_their_extensions)
{
	assert_true(jit_runtime_of("/usr/bin/php8.2"));
	assert_true(jit_runtime_of("/usr/sbin/php-fpm8.2"));
	assert_true(jit_runtime_of("/usr/local/bin/ruby"));
	assert_false(jit_runtime_of("/gems/rubyeventmachine.so"));
}

/* Whether a drain that is due asks again for a map that a process of file 1 did not have. */
static bool asks_again(bool is_daemon, bool is_walked, bool is_final)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	struct load_reply missing = { LOADED_JIT_MAP, .jit = { .pid = 1, .runtime = 1 } };
	unsigned int nr_requests;

	files->map.settings.interval_ns = is_daemon ? 60 * NS_PER_S : 0;
	if (is_walked)
		rig_preload(1, 1024);
	code_files_on_report(files, &(struct location){ ID(2), .origin = ORIGIN_GENERATED });
	rig_send_part(missing, 0, 0);
	code_files_on_reply(files, &rig.request,
			    &(struct load_reply){ LOAD_DONE, .error = -ENOENT }, &WORKER_NO_FDS);
	rig_file_of(2)->jit->next_read_ns = 0;
	nr_requests = rig.nr_requests;
	jit_maps_read(&files->jit_maps, ID(2), is_final);
	return rig.nr_requests > nr_requests;
}

TEST(daemon_seeks_the_missing_map_of_a_walked_runtime_only_at_the_end_of_an_interval)
{
	assert_false(asks_again(true, true, false));
	assert_true(asks_again(true, true, true));
	assert_true(asks_again(true, false, false));
	assert_true(asks_again(false, true, false));
}
