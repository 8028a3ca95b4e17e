#include "made_up_php.h"
#include "unit.h"

#define PROCESS scoped(made_up_free_p) struct made_up_process *p = made_up_php_new()
#define FIELD(name) offsetof(struct php_frame, name)
#define LAYOUT (p->pythons[FILE_PYTHON].file.php.layout)

static const char *spell(struct made_up_process *p)
{
	assert_int_equal(made_up_walk(p), 0);
	return made_up_spell(p);
}

static void call_extension(struct made_up_process *p)
{
	made_up_call(p, FILE_C, AT_HELPER);
}

TEST(php_frame_that_has_not_entered_its_loop_is_left_out)
{
	PROCESS;

	made_up_php_call(p, "ab");
	call_extension(p);
	made_up_php_call(p, "c");
	call_extension(p);
	made_up_php_link(p, "d");
	assert_string_equal(spell(p), ".-ab.c.");
	made_up_php_enter(p);
	assert_string_equal(spell(p), ".-ab.c.d");
}

TEST(php_loop_whose_frame_has_gone_stays_native)
{
	PROCESS;

	made_up_php_call(p, "a");
	call_extension(p);
	made_up_php_enter(p);
	assert_string_equal(spell(p), ".-a.--");
}

TEST(php_destructor_inside_a_loop_that_is_leaving_keeps_its_place)
{
	PROCESS;

	made_up_php_call(p, "a");
	call_extension(p);
	made_up_php_enter(p);
	call_extension(p);
	made_up_php_link(p, "d");
	made_up_put(p, made_up_php_frame(p) + FIELD(result), p->sp + 8);
	made_up_php_enter(p);
	assert_string_equal(spell(p), ".-a..d");
}

TEST(php_frames_that_cannot_be_paired_are_dropped)
{
	PROCESS;

	made_up_php_call(p, "a");
	made_up_php_link(p, "b");
	made_up_php_link(p, "c");
	assert_string_equal(spell(p), ".--");
}

TEST(php_generators_stand_on_those_that_delegate_to_them)
{
	PROCESS;
	uint64_t first;

	made_up_php_call(p, "a");
	call_extension(p);
	made_up_php_resume(p, "bcd");
	assert_string_equal(spell(p), ".-a.bcd");
	first = made_up_get(p, made_up_php_frame(p) + FIELD(caller)) - LAYOUT.generator_placeholder;
	made_up_put(p, first + LAYOUT.generator_delegate, first);
	assert_string_equal(spell(p), "d");
	assert_int_equal(p->walk.stop, STOP_TOO_DEEP);
}

TEST(php_generator_that_begins_to_delegate_is_not_its_own_caller)
{
	PROCESS;
	uint64_t generator;

	made_up_php_call(p, "a");
	call_extension(p);
	generator = made_up_php_resume(p, "bc");
	made_up_put(p, generator + LAYOUT.generator_delegate, made_up_alloc(p, 1024));
	assert_string_equal(spell(p), ".-a.bc");
}

TEST(php_generator_that_asks_an_iterator_has_no_loop)
{
	PROCESS;
	uint64_t generator = made_up_alloc(p, 1024);

	made_up_php_call(p, "a");
	made_up_php_link(p, "g");
	made_up_put(p, made_up_php_frame(p) + FIELD(call_flags), PHP_CALL_TOP | PHP_CALL_GENERATOR);
	made_up_put(p, made_up_php_frame(p) + FIELD(result), generator);
	made_up_put(p, generator + LAYOUT.generator_source, 8);
	assert_string_equal(spell(p), ".-a");
	made_up_php_call(p, "i");
	assert_string_equal(spell(p), ".-agi");
}

TEST(php_generator_that_has_no_caller_yet_takes_no_loop)
{
	PROCESS;

	made_up_php_call(p, "a");
	made_up_php_link(p, "g");
	made_up_put(p, made_up_php_frame(p) + FIELD(call_flags), PHP_CALL_TOP | PHP_CALL_GENERATOR);
	made_up_put(p, made_up_php_frame(p) + FIELD(caller), 0);
	assert_null(strchr(spell(p), 'g'));
	assert_int_equal(p->walk.stop, STOP_UNREADABLE_FUNCTION);
}

TEST(php_caller_that_cannot_be_read_ends_the_stack)
{
	PROCESS;
	uint64_t function;

	made_up_php_call(p, "ab");
	function = made_up_get(p, made_up_php_frame(p) + FIELD(function));
	made_up_php_call(p, "cd");
	made_up_put(p, function + offsetof(struct php_function, name), 8);
	assert_string_equal(spell(p), "cd");
	assert_int_equal(p->walk.stop, STOP_UNREADABLE_FUNCTION);
}

TEST(php_stack_whose_innermost_function_is_unreadable_is_not_whole)
{
	PROCESS;
	uint64_t function;

	made_up_php_call(p, "a");
	function = made_up_get(p, made_up_php_frame(p) + FIELD(function));
	made_up_put(p, function + offsetof(struct php_function, name), 8);
	assert_null(strchr(spell(p), 'a'));
	assert_int_equal(p->walk.stop, STOP_UNREADABLE_FUNCTION);
}

TEST(php_names_hold_no_place)
{
	PROCESS;

	made_up_php_call(p, "a");
	made_up_php_push(p, PHP_USER_FUNCTION, "Includer", NULL);
	made_up_php_push(p, PHP_USER_FUNCTION, "Base@anonymous?/a/b.php:3$0", "{closure:f():9}");
	made_up_php_push(p, PHP_USER_FUNCTION, NULL, "Shop\\{closure}");
	made_up_php_push(p, PHP_INTERNAL_FUNCTION, "PDO", "query");
	p->settings.with_lines = true;
	assert_string_equal(spell(p), ".-a7{main}7Base@anonymous::{closure}7{closure}7PDO::query");
}

TEST(php_generated_code_is_left_by_the_rule_of_the_loop)
{
	PROCESS;

	made_up_php_call(p, "ab");
	made_up_php_jump(p, BYTES("\x90"));
	assert_string_equal(spell(p), ".-ab");
	p->r14 = 0; /* so it is some other code */
	assert_string_equal(spell(p), "?");
}

TEST(php_stub_that_leaves_a_trace_has_moved_the_stack)
{
	PROCESS;

	made_up_php_call(p, "ab");
	made_up_php_jump(p, BYTES("\x90\x48\x81\xc4\x00\x01\x00\x00"));
	p->pc++;
	p->sp -= 0x100;
	made_up_call(p, FILE_PYTHON, AT_HELPER);
	assert_string_equal(spell(p), ".-ab-");
}

TEST(php_that_is_thread_safe_is_read_by_the_thread_pointer)
{
	PROCESS;
	char plain[32];

	made_up_php_call(p, "ab");
	made_up_php_jump(p, "\x90", 1);
	strcpy(plain, spell(p));
	assert_non_null(strstr(plain, "ab"));
	made_up_php_make_thread_safe(p);
	assert_string_equal(spell(p), plain);
	p->settings.thread_pointer -= sizeof(uint64_t); /* to a thread that has no block */
	assert_null(strstr(spell(p), "ab"));
}
