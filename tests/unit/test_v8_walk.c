#include <stdio.h>

#include "base/text.h"
#include "made_up_v8.h"
#include "runtime/interpreter.h"
#include "unit.h"

#define PROCESS scoped(made_up_free_p) struct made_up_process *p = made_up_v8_new()
#define TYPE(name) (made_up_v8_file(p)->types.name)
#define SHARED_NAME 2
#define SHARED_SCRIPT 4
#define SHARED_FLAGS 6

static char last_path[1024]; /* of the innermost function that was last spelled */

static const char *spell(struct made_up_process *p)
{
	scoped(vec_free) frame_vec frames = { 0 };

	assert_int_equal(made_up_walk(p), 0);
	frames = made_up_frames(p);
	vec_for_each(frame, &frames) {
		scoped(interpreted_frame_free) struct interpreted_frame storage = { 0 };
		struct frame_info info;

		if (frame->code_id & CODE_IS_FILE)
			continue;
		info = made_up_describe(p, *frame, &storage);
		assert_int_equal(info.language, LANGUAGE_JAVASCRIPT);
		snprintf(last_path, sizeof(last_path), "%s", info.source_path);
	}
	return made_up_spell(p);
}

/* Enters c, into which d and e are inlined, and stands at this offset. Returns its code. */
static uint64_t call_cde(struct made_up_process *p, size_t offset)
{
	uint64_t c = SHARED(p, "c");
	uint64_t code =
		made_up_v8_optimised(p, c, (uint64_t[]){ SHARED(p, "d"), SHARED(p, "e") }, 2);

	made_up_v8_call(p, c, code + offset);
	return code;
}

TEST(v8_names_every_tier_with_its_line)
{
	PROCESS;

	made_up_v8_interpret(p, SHARED(p, "a"), 2);
	made_up_v8_call(p, SHARED(p, "b"), made_up_v8_baseline(p) + 80);
	call_cde(p, 48);
	assert_string_equal(spell(p), ".-abcde");
	p->settings.with_lines = true;
	assert_string_equal(spell(p), ".-a3b4c9d9e3");
	/* A return address belongs to the instruction before it. */
	made_up_call(p, FILE_V8, AT_HELPER);
	assert_string_equal(spell(p), ".-a3b4c9d2-");
	assert_int_equal(p->walk.stop, STOP_WHOLE);
	assert_string_equal(last_path, "/a/b.js");
}

TEST(v8_hides_its_own_frames_between_functions_and_keeps_those_of_other_files)
{
	PROCESS;

	made_up_v8_interpret(p, SHARED(p, "a"), 0);
	made_up_v8_interpret(p, SHARED(p, "b"), 0);
	made_up_call(p, FILE_V8, AT_HELPER);
	made_up_call(p, FILE_C, AT_HELPER);
	call_cde(p, 20);
	made_up_call(p, FILE_V8, AT_HELPER);
	made_up_v8_interpret(p, SHARED(p, "f"), 0);
	made_up_v8_interpret(p, SHARED(p, "g"), 0);
	made_up_call(p, FILE_V8, AT_BUILTIN);
	assert_string_equal(spell(p), ".-ab.cfg-");
}

TEST(v8_native_code_that_has_saved_a_function_is_no_frame_of_it)
{
	PROCESS;

	made_up_v8_interpret(p, SHARED(p, "a"), 0);
	p->pc = made_up_address(FILE_V8, AT_HELPER);
	assert_string_equal(spell(p), ".--");
}

TEST(v8_claims_generated_code_only_where_that_has_called_a_builtin)
{
	for (int is_builtin = 0; is_builtin < 2; is_builtin++) {
		PROCESS;

		call_cde(p, 20);
		call_cde(p, 20);
		made_up_call(p, FILE_V8, is_builtin ? AT_BUILTIN : AT_HELPER);
		assert_string_equal(spell(p), ".-cc-");
		assert_int_equal(p->walk.is_in_v8, is_builtin);
	}
}

TEST(v8_leaf_without_its_frame_keeps_its_caller_and_what_that_has_inlined)
{
	PROCESS;
	uint64_t f = SHARED(p, "f");

	call_cde(p, 40);
	p->sp -= 8;
	made_up_put(p, p->sp, p->pc);
	p->pc = made_up_v8_optimised(p, f, NULL, 0) + 4;
	assert_string_equal(spell(p), ".-cdf");
}

TEST(v8_baseline_leaf_without_its_frame_lends_its_caller_no_line)
{
	PROCESS;
	uint64_t leaf;

	call_cde(p, 40);
	leaf = made_up_v8_baseline(p) + 100;
	p->sp -= 8;
	made_up_put(p, p->sp, p->pc);
	p->pc = leaf;
	p->settings.with_lines = true;
	assert_string_equal(spell(p), ".-c9d2");
}

TEST(v8_finds_the_call_of_code_that_was_given_up_or_cuts_the_stack)
{
	for (size_t exit = 0; exit < 3; exit++) {
		PROCESS;

		call_cde(p, MADE_UP_EXITS + 4 * exit);
		made_up_v8_interpret(p, SHARED(p, "f"), 0);
		assert_string_equal(spell(p), exit ? "f" : ".-cdf");
		assert_int_equal(p->walk.stop, exit ? STOP_UNREADABLE_FUNCTION : STOP_WHOLE);
	}
}

TEST(v8_cuts_the_stack_at_a_caller_that_has_inlined_calls_and_no_positions)
{
	PROCESS;
	uint64_t code = made_up_get(p, call_cde(p, 40) - 24);

	made_up_v8_set(p, code, 2, OBJECT(p, TYPE(bytes), 0));
	assert_string_equal(spell(p), ".-c");
	made_up_v8_interpret(p, SHARED(p, "f"), 0);
	assert_string_equal(spell(p), "f");
	assert_int_equal(p->walk.stop, STOP_UNREADABLE_FUNCTION);
}

TEST(v8_cuts_the_stack_at_a_caller_that_cannot_be_read)
{
	for (int damage = 0; damage < 4; damage++) {
		PROCESS;
		uint64_t b = SHARED(p, "b"), code = made_up_v8_optimised(p, b, NULL, 0), function;

		made_up_v8_interpret(p, SHARED(p, "a"), 0);
		function = made_up_v8_call(p, damage == 3 ? SHARED(p, "x") : b, code + 20);
		made_up_v8_interpret(p, SHARED(p, "c"), 0);
		if (damage == 0)
			made_up_v8_set(p, function, 0, 0);
		if (damage == 1)
			made_up_v8_set(p, b, SHARED_NAME, function);
		if (damage == 2)
			made_up_v8_set(p, b, SHARED_SCRIPT, function);
		assert_string_equal(spell(p), "c");
		assert_int_equal(p->walk.stop, STOP_UNREADABLE_FUNCTION);
	}
}

TEST(v8_follows_objects_that_the_collector_has_moved_or_pinned)
{
	PROCESS;
	uint64_t a = SHARED(p, "old"), function = made_up_v8_interpret(p, a, 0);

	made_up_v8_set(p, a, 0, SHARED(p, "new") - V8_OBJECT_TAG);
	assert_string_equal(spell(p), ".-new");
	made_up_v8_set(p, function, 0, function - V8_OBJECT_TAG);
	assert_string_equal(spell(p), ".-new");
}

TEST(v8_reads_names_anew_where_an_address_is_reused)
{
	PROCESS;
	uint64_t name = made_up_v8_string(p, "a");

	made_up_v8_interpret(p, made_up_v8_shared(p, name), 0);
	assert_string_equal(spell(p), ".-a");
	made_up_v8_set(p, name, V8_STRING_FIRST, 'b');
	assert_string_equal(spell(p), ".-b");
}

TEST(v8_remembers_a_name_only_for_one_function_of_one_script)
{
	PROCESS;
	uint64_t name = made_up_v8_string(p, "a"), shared = made_up_v8_shared(p, name);

	made_up_v8_call(p, shared, made_up_v8_optimised(p, shared, NULL, 0) + 20);
	assert_string_equal(spell(p), ".-a");
	made_up_v8_set(p, name, V8_STRING_FIRST, 'b');
	assert_string_equal(spell(p), ".-a");
	made_up_v8_set(p, shared, SHARED_FLAGS, SMI(7));
	assert_string_equal(spell(p), ".-b");
	made_up_v8_set(p, name, V8_STRING_FIRST, 'c');
	made_up_v8_set(p, made_up_v8_get(p, shared, SHARED_SCRIPT), V8_SCRIPT_ID, SMI(2));
	assert_string_equal(spell(p), ".-c");
}

TEST(v8_turns_the_url_of_a_module_into_its_path)
{
	static const char *const cases[][2] = {
		{ "file:///a%20b/%C3%B6+.mjs", "/a b/ö+.mjs" },
		{ "/a%20b.js", "/a%20b.js" },
		{ "file:///a%00b%", "/a%00b%" },
		{ "file:///%ff", "/%ff" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		PROCESS;
		uint64_t shared = SHARED(p, "a");

		made_up_v8_set(p, made_up_v8_get(p, shared, SHARED_SCRIPT), V8_SCRIPT_NAME,
			       made_up_v8_string(p, cases[i][0]));
		made_up_v8_interpret(p, shared, 0);
		spell(p);
		assert_string_equal(last_path, cases[i][1]);
	}
}

TEST(v8_names_a_regular_expression_by_its_pattern_while_that_can_be_read)
{
	PROCESS;
	uint64_t regexp;

	call_cde(p, 40);
	regexp = made_up_v8_match(p, made_up_v8_string(p, "b+"), 16);
	assert_true(text_ends_with(spell(p), "cdRegExp /b+/"));
	made_up_v8_set(p, regexp, 0, 0);
	assert_true(text_ends_with(spell(p), "cd?"));
}

TEST(v8_reads_every_kind_of_string)
{
	PROCESS;
	const uint16_t wide[] = { 0x6587, 0xd83d, 0xde00, 0xd83d };
	uint64_t flat = made_up_v8_string(p, "abc\xe9"), one = V8_STRING_ONE_BYTE;
	uint64_t slice = OBJECT(p, V8_STRING_SLICED | one, SMI(2), flat, SMI(2));
	uint64_t thin =
		OBJECT(p, V8_STRING_THIN, SMI(4), made_up_v8_text(p, wide, sizeof(wide), 2));
	uint64_t external = OBJECT(p, V8_STRING_EXTERNAL | one, SMI(2), 0, flat - 1 + 16);
	uint64_t name = made_up_v8_cons(p, made_up_v8_cons(p, slice, thin), external);

	made_up_v8_interpret(p, made_up_v8_shared(p, name), 0);
	assert_string_equal(spell(p), ".-cé文😀?ab");
	made_up_v8_set(p, name, V8_STRING_FIRST, name);
	assert_string_equal(spell(p), ".--");
}

TEST(v8_keeps_the_start_of_a_long_name_and_the_end_of_a_long_path)
{
	PROCESS;
	char text[300] = { 0 };
	uint64_t run = made_up_v8_string(p, memset(text, 'x', sizeof(text) - 1));
	uint64_t shared = made_up_v8_shared(p, run);
	uint64_t script = made_up_v8_get(p, shared, SHARED_SCRIPT);

	made_up_v8_set(p, script, V8_SCRIPT_NAME,
		       made_up_v8_cons(p, run, made_up_v8_string(p, "/a/b.js")));
	made_up_v8_interpret(p, shared, 0);
	assert_int_equal(strlen(spell(p)), strlen(".-...") + V8_TEXT_CHARACTERS);
	assert_string_equal(last_path, ".../a/b.js");
}

TEST(v8_takes_the_inferred_name_after_a_table_of_locals)
{
	PROCESS;
	uint64_t shared = SHARED(p, ""),
		 fields[3 + 1 + 75 + 3] = { V8_SCOPE_HAS_NAME | V8_SCOPE_HAS_INFERRED_NAME, 0,
					    SMI(75) };

	made_up_v8_interpret(p, shared, 0);
	assert_string_equal(spell(p), ".-<anonymous>");
	fields[ARRAY_SIZE(fields) - 3] = made_up_v8_string(p, "");
	fields[ARRAY_SIZE(fields) - 1] = made_up_v8_string(p, "a.b");
	made_up_v8_set(p, shared, SHARED_NAME,
		       made_up_v8_object(p, TYPE(scope), fields, ARRAY_SIZE(fields)));
	assert_string_equal(spell(p), ".-a.b");
}

TEST(v8_counts_lines_in_long_sources_of_either_width)
{
	for (size_t width = 1; width <= 2; width++) {
		PROCESS;
		/* One entry, at offset 9,000 of the script. */
		uint64_t table = OBJECT(p, TYPE(bytes), SMI(4), 0x0299a400),
			 shared = SHARED(p, "a");
		uint8_t source[20000] = { 0 };

		for (size_t i = 0; i < sizeof(source) / width; i++) {
			source[i * width + width - 1] = width == 2 && i % 3 ? '\n' : 0;
			source[i * width] = i % 3 ? 0x8a : '\n';
		}
		made_up_v8_set(p, made_up_v8_get(p, shared, SHARED_SCRIPT), V8_SCRIPT_SOURCE,
			       made_up_v8_text(p, source, sizeof(source), width));
		made_up_v8_interpret(p, shared, 0);
		made_up_v8_set(p, made_up_get(p, p->sp + FRAME_BYTES - 48), 3, table);
		p->settings.with_lines = true;
		assert_string_equal(spell(p), ".-a3001");
	}
}

TEST(v8_stacks_may_be_nearly_as_deep_as_native_ones)
{
	PROCESS;
	uint64_t a = SHARED(p, "a"), code = made_up_v8_optimised(p, a, NULL, 0);

	for (int i = 0; i < 500; i++)
		made_up_v8_call(p, a, code + 20);
	assert_int_equal(strspn(spell(p) + 2, "a"), 500);
	assert_int_equal(p->walk.stop, STOP_WHOLE);
	for (int i = 0; i < 5; i++)
		call_cde(p, 50);
	assert_true(text_ends_with(spell(p), "aaacdecdecdecdecde"));
	assert_int_equal(p->walk.stop, STOP_TOO_DEEP);
}
