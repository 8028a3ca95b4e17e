/* More files in use than there is room for. */
#include "code_rig.h"

#define NAME_BYTES LARGE_BLOB_BYTES
#define NR_DRAINS 3000

/* Of two fifths of the room. Its one rule covers the first page, and has cfa_off `number`. */
static void send_large(int number, bool is_runtime)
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
	fds.fd[0] = blob_from(words, sizeof(words));
	code_files_on_reply(rig.files, &rig.request, &reply, &fds);
	rig_send_part((struct load_reply){ LOADED_NAMES }, 100, number);
	rig_finish(TROUBLE_NONE, (struct findings){ 0 });
}

static void load_large(int number, bool is_runtime)
{
	assert_true(rig_sample(number) && rig.request.want_table);
	send_large(number, is_runtime);
}

static void assert_walked(int number, enum table_status in_backend)
{
	assert_int_equal(rig.entries[number].status, in_backend);
	assert_int_equal(code_file_table_status(rig_file_of(number)), TABLE_READY);
	assert_int_equal(file_tables_find_rule(&rig.files->map, rig_file_of(number), 7).cfa_off,
			 number);
	assert_int_equal(file_tables_find_rule(&rig.files->map, rig_file_of(number), 4096).kind,
			 UNWIND_NONE);
	assert_false(rig_sample(number));
}

TEST(table_without_room_is_compressed_until_there_is_some)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	for (int number = 1; number <= 4; number++, rig.state.drain += 5)
		load_large(number, false);
	code_files_trim(files, rig.state.drain);
	for (int number = 1; number <= 4; number++)
		assert_walked(number, number <= 2 ? TABLE_READY : TABLE_PENDING);

	rig.state.drain += 100;
	assert_false(rig_sample(4));
	code_files_evict_idle(files, 50);
	code_files_trim(files, rig.state.drain);
	load_large(4, false);
	assert_walked(4, TABLE_READY);
	assert_int_equal(table_store_used_bytes(files->map.compressed_tables), 0);
}

TEST(table_stays_compressed_while_the_room_for_it_is_barely_enough)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	for (int number = 1; number <= 3; number++)
		load_large(number, false);
	file_map_step(&files->map, rig_file_of(1), ON_EVICTED);
	code_files_trim(files, rig.state.drain);
	assert_walked(3, TABLE_PENDING);
}

TEST(runtime_has_other_tables_compressed_in_its_place)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	load_large(1, true);
	rig.state.drain++;
	load_large(2, false);
	load_large(3, true);
	assert_walked(1, TABLE_READY);
	assert_walked(2, TABLE_PENDING);
	assert_walked(3, TABLE_READY);
}

TEST(idle_table_is_evicted_before_any_is_compressed)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	load_large(1, false);
	rig.state.drain += 100;
	load_large(2, false);
	load_large(3, false);
	assert_int_equal(rig_file_of(1)->life.state, FILE_EVICTED);
	assert_walked(3, TABLE_READY);
}

TEST(compressed_table_that_cut_a_walk_changes_places_with_another)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	for (int number = 1; number <= 3; number++, rig.state.drain++)
		load_large(number, false);
	code_files_on_stop(files, (struct frame){ ID(3), 7 }, STOP_TABLE_PENDING);
	code_files_trim(files, rig.state.drain);
	load_large(3, false);
	assert_walked(1, TABLE_PENDING);
	assert_walked(3, TABLE_READY);
}

TEST(table_that_cut_a_walk_finds_room_that_small_tables_had_split)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	for (int number = 1; number <= 4; number++) {
		rig_sample(number);
		rig_load_with(number % 2 ? TABLE_ROOM / 3 : 512, (struct findings){ 0 });
	}
	load_large(5, false);
	assert_walked(5, TABLE_PENDING);
	code_files_on_stop(files, (struct frame){ ID(5), 7 }, STOP_TABLE_PENDING);
	code_files_trim(files, rig.state.drain);
	load_large(5, false);
	assert_walked(5, TABLE_READY);
	assert_int_equal(rig.entries[4].status, TABLE_READY);
}

TEST(tables_that_all_cut_walks_do_not_take_turns)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);
	int nr_loads = 0;

	for (int i = 0; i < 100; i++) {
		for (int number = 1; number <= 4; number++) {
			if (rig_sample(number) && ++nr_loads)
				send_large(number, false);
			code_files_on_stop(files, (struct frame){ ID(number), 7 },
					   STOP_TABLE_PENDING);
		}
		code_files_trim(files, ++rig.state.drain);
	}
	assert_in_range(nr_loads, 4, 8);
}

TEST(table_that_found_no_room_is_not_built_again_until_there_is_some)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);
	int saved_fd = stream_divert(STDERR_FILENO, "log"), nr_loads = 0;

	for (int i = 0; i < 100; i++, rig.state.drain++, rig_pass_time(NS_PER_S))
		for (int number = 1; number <= 3; number++)
			if (rig_sample(number) && ++nr_loads)
				send_large(number, true);
	stream_restore(STDERR_FILENO, saved_fd);
	assert_int_equal(nr_loads, 3);
	assert_int_equal(rig.entries[3].status, TABLE_MISSING);
	assert_non_null(strstr(read_file("log"), "raise --max-memory"));

	rig.state.drain += 100;
	rig_pass_time(LONGEST_WAIT_NS);
	load_large(3, true);
	assert_walked(3, TABLE_READY);
}

struct outcome {
	int nr_loads;
	int nr_named; /* in the second half of the run, of nr_samples */
	int nr_samples;
};

/* Each file is sampled once in `period` drains. Every third drain ends an epoch over the budget. */
static struct outcome sample_in_turn(size_t name_room, uint32_t period)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);
	int saved_fd = stream_divert(STDERR_FILENO, "log");
	struct outcome outcome = { 0 };

	files->map.settings.max_files = 100;
	files->names.room = files->map.settings.max_name_bytes = name_room;
	for (; rig.state.drain < NR_DRAINS; rig.state.drain++, rig_pass_time(NS_PER_S)) {
		for (int number = 1; number < NR_IDS; number++) {
			if ((rig.state.drain + number * period / NR_IDS) % period)
				continue;
			if (rig_sample(number) && ++outcome.nr_loads) {
				rig_send_part((struct load_reply){ LOADED_TABLE }, 1024, number);
				rig_send_part((struct load_reply){ LOADED_NAMES }, NAME_BYTES,
					      number);
				rig_finish(TROUBLE_NONE, (struct findings){ 0 });
			}
			if (rig.state.drain < NR_DRAINS / 2)
				continue;
			outcome.nr_samples++;
			outcome.nr_named += !!rig_file_of(number)->names.parts[NAMES_TABLE];
		}
		if (rig.state.drain % 3 == 0) {
			code_files_trim(files, rig.state.drain);
			code_files_evict_idle(files, 2);
		}
		assert_true(code_files_use(files).name_bytes <= name_room);
	}
	stream_restore(STDERR_FILENO, saved_fd);
	return outcome;
}

static const uint32_t periods[] = { 1, 10, 60, 250 };

TEST(names_that_nearly_fill_their_room_are_not_loaded_again_and_again)
{
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		struct outcome outcome = sample_in_turn(7 * (size_t)NAME_BYTES, periods[i]);

		assert_in_range(outcome.nr_loads, 7, 2 * 7);
		assert_int_equal(outcome.nr_named, outcome.nr_samples);
	}
}

TEST(names_beyond_their_room_cost_only_those_that_do_not_fit)
{
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		struct outcome outcome = sample_in_turn(4 * (size_t)NAME_BYTES, periods[i]);

		assert_in_range(outcome.nr_loads, 7, 3 * 7);
		assert_in_range(outcome.nr_named, outcome.nr_samples / 2,
				outcome.nr_samples * 2 / 3);
	}
}

TEST(names_of_a_program_that_has_ended_make_way)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);

	files->map.settings.max_name_bytes = 150;
	rig_sample(1);
	rig_load();
	for (int i = 0; i < 1000; i++, code_files_trim(files, ++rig.state.drain))
		assert_false(rig_sample(1));
	code_files_trim(files, rig.state.drain += WARM_DRAINS);
	assert_null(rig_file_of(1)->names.parts[NAMES_TABLE]);
}

static void leave_half_the_names_room(void *store)
{
	((struct name_store *)store)->room = NAME_BYTES / 2;
}

TEST(names_are_judged_by_the_room_as_they_arrive)
{
	scoped(code_files_free_p) struct code_files *files = rig_set_up_with(true);
	int saved_fd = stream_divert(STDERR_FILENO, "log");

	files->names.measure_room = leave_half_the_names_room;
	files->names.context = &files->names;
	rig_sample(1);
	rig_send_part((struct load_reply){ LOADED_TABLE }, 1024, 1);
	rig_send_part((struct load_reply){ LOADED_NAMES }, NAME_BYTES, 1);
	stream_restore(STDERR_FILENO, saved_fd);
	assert_int_equal(rig_file_of(1)->names.state, NAMES_REFUSED);
}
