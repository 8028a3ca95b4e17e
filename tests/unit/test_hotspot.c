#include "made_up_hotspot.h"
#include "unit.h"

#define JVM(version) scoped(jvm_free_p) struct made_up_jvm *jvm = in_java(version)
#define AT(member) (jvm->file.hotspot.layout.member)

#define assert_stack(expected, expected_stop)                    \
	do {                                                     \
		scoped(free_p) char *spelled = jvm_walk(jvm);    \
		assert_string_equal(spelled, expected);          \
		assert_int_equal(jvm->walk.stop, expected_stop); \
	} while (0)

static struct made_up_jvm *in_java(unsigned int version)
{
	struct made_up_jvm *jvm = jvm_new(version);

	jvm_enter_java(jvm);
	jvm_call_interpreted(jvm, 'm');
	return jvm;
}

TEST(hotspot_frames_of_every_kind_stand_in_order)
{
	for (unsigned int version = 17; version <= 21; version += 4) {
		JVM(version);

		jvm_call_compiled(jvm, "abc");
		jvm_call_interpreted(jvm, 'd');
		jvm_call_native(jvm);
		jvm_enter_java(jvm);
		jvm_call_compiled(jvm, "e");
		jvm_call_compiled(jvm, "fg");
		jvm_call_stub(jvm, "vtable chunks");
		assert_stack(". m a b c d . e f g [vtable chunks]", STOP_WHOLE);
	}
}

TEST(hotspot_call_that_is_remembered_gives_the_same_frames)
{
	for (int with_lines = 0; with_lines <= 1; with_lines++) {
		JVM(17);
		scoped(free_p) char *first = NULL;
		uint64_t first_hash;
		size_t first_reads;

		jvm->cache = walk_cache_new();
		jvm->with_lines = with_lines;
		jvm_call_compiled(jvm, "abc");
		jvm_call_compiled(jvm, "de");
		jvm_call_native(jvm);
		first = jvm_walk(jvm);
		first_hash = jvm->walk.hash;
		first_reads = jvm->nr_reads;
		assert_int_equal(jvm->walk.depth, strlen(".mabcde."));

		assert_stack(first, STOP_WHOLE);
		assert_int_equal(jvm->walk.hash, first_hash);
		assert_true(jvm->nr_reads < first_reads / 2);
	}
}

TEST(hotspot_leaf_shows_what_the_points_around_it_share)
{
	JVM(17);

	jvm_call_compiled(jvm, "abc");
	jvm->pc = jvm_code_address(jvm, JVM_AT_BETWEEN);
	assert_stack(". m a b", STOP_WHOLE);
	jvm->pc = jvm_code_address(jvm, 8);
	assert_stack(". m a", STOP_WHOLE);
}

TEST(hotspot_leaf_keeps_its_caller_in_prologue_and_epilogue)
{
	static const struct {
		uint64_t at, height;
	} moments[] = { { JVM_AT_ENTRY, 8 },
			{ JVM_AT_SUB, 16 },
			{ JVM_AT_BETWEEN, JVM_FRAME_BYTES + 8 }, /* with a word pushed */
			{ JVM_AT_POP, 16 },
			{ JVM_AT_RET, 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(moments); i++) {
		JVM(17);

		jvm_call_compiled(jvm, "a");
		jvm_call_compiled(jvm, "b");
		jvm_call_compiled(jvm, "c");
		jvm->pc = jvm_code_address(jvm, moments[i].at);
		jvm->sp += JVM_FRAME_BYTES - moments[i].height;
		assert_stack(". m a b c", STOP_WHOLE);
	}
}

TEST(hotspot_deoptimised_frame_keeps_its_inlined_methods)
{
	JVM(17);

	jvm_call_compiled(jvm, "abc");
	jvm_put(jvm, jvm->sp + 8, jvm->pc, 8);
	jvm->pc = jvm_code_address(jvm, JVM_AT_DEOPT_HANDLER);
	jvm_call_native(jvm);
	assert_stack(". m a b c .", STOP_WHOLE);
}

TEST(hotspot_stale_return_address_leaves_no_caller)
{
	JVM(17);
	uint64_t sp = jvm->sp, pc = jvm->pc, stale;

	jvm_call_compiled(jvm, "x");
	stale = jvm->pc;
	memset(&jvm->memory[jvm->sp - JVM_START], 0, sp - jvm->sp);
	jvm->sp = sp - 256;
	jvm->pc = pc;
	jvm_call_compiled(jvm, "a");
	jvm_put(jvm, jvm->sp + JVM_FRAME_BYTES - 8, stale, 8);
	assert_stack("a", STOP_BAD_FRAME);
}

TEST(hotspot_stub_that_unwinds_an_exception_stands_on_the_next_frame)
{
	for (int padding = 0; padding <= 8; padding += 8) {
		JVM(17);

		jvm_call_compiled(jvm, "ab");
		jvm_call_stub(jvm, "unwind_exception");
		jvm->sp -= padding;
		jvm->pc += 8;
		jvm_put(jvm, jvm->pc, padding ? 0x08c48348 : 0, 4); /* add $8,%rsp */
		jvm_call_native(jvm);
		assert_stack(". m a b [unwind_exception] .", STOP_WHOLE);
	}
}

TEST(hotspot_stub_that_copies_its_return_address_gets_no_stale_caller)
{
	JVM(17);
	uint64_t stale, sp, fp, into_callee;

	sp = jvm->sp;
	fp = jvm->fp;
	jvm_call_compiled(jvm, "s");
	stale = jvm->pc;
	jvm->pc = jvm_get(jvm, sp - 8);
	jvm->sp = sp;
	jvm->fp = fp;
	jvm_call_compiled(jvm, "a");
	into_callee = jvm->pc;
	jvm_call_stub(jvm, "_rethrow_Java");
	assert_stack(". m a [_rethrow_Java]", STOP_WHOLE);

	/* Its frame, which has a word from when `s` ran, and then push m(%rsp). */
	jvm_put(jvm, jvm->sp, stale, 8);
	jvm->sp -= JVM_FRAME_BYTES;
	jvm_put(jvm, jvm->sp, into_callee, 8);
	jvm->pc += 8;
	jvm_put(jvm, jvm->pc, 0x24048f48, 4); /* pop (%rsp) */
	assert_stack("[_rethrow_Java]", STOP_BAD_FRAME);
}

TEST(hotspot_getter_of_a_field_stands_on_native_code)
{
	JVM(17);

	jvm_call_native(jvm);
	jvm_call_stub(jvm, "jni_fast_GetIntField");
	assert_stack(". m . [jni_fast_GetIntField]", STOP_WHOLE);
}

TEST(hotspot_freed_code_gives_no_name)
{
	JVM(17);

	jvm_call_compiled(jvm, "a");
	jvm_put(jvm, jvm->blob - AT(block_bytes) + AT(block_is_used), 0, 1);
	jvm_call_native(jvm);
	assert_stack(".", STOP_BAD_FRAME);
}

TEST(hotspot_method_at_a_reused_address_has_its_own_name)
{
	JVM(17);

	assert_stack(". m", STOP_WHOLE);
	jvm_define(jvm, "q/D$$Lambda+0x00007f12", "\xed\xa0\xbd\xed\xb8\x80");
	assert_stack(". q.D$$Lambda.\xf0\x9f\x98\x80", STOP_WHOLE);
}

TEST(hotspot_frames_have_lines)
{
	for (unsigned int version = 17; version <= 21; version += 4) {
		JVM(version);

		jvm->with_lines = true;
		jvm_call_compiled(jvm, "a");
		jvm_call_native(jvm);
		assert_stack(". p.C.m(p/C.java:300) p.C.a(p/C.java:7) .", STOP_WHOLE);
	}
}

TEST(hotspot_leaf_has_a_line_before_and_after_all_points)
{
	static const struct {
		uint64_t at, height;
	} moments[] = { { JVM_AT_ENTRY, 8 },
			{ JVM_AT_FIRST_CALL - 8, JVM_FRAME_BYTES },
			{ JVM_AT_SECOND_CALL + 4, JVM_FRAME_BYTES },
			{ JVM_AT_RET, 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(moments); i++) {
		JVM(17);
		uint64_t callers_fp = jvm->fp;

		jvm->with_lines = true;
		jvm_call_compiled(jvm, "abc");
		jvm->fp = callers_fp;
		jvm->pc = jvm_code_address(jvm, moments[i].at);
		jvm->sp += JVM_FRAME_BYTES - moments[i].height;
		assert_stack(". p.C.m(p/C.java:300) p.C.a(p/C.java:7)", STOP_WHOLE);
	}
}

TEST(hotspot_barrier_that_has_saved_registers_keeps_its_callers)
{
	static const uint8_t restore[] = {
		0x48, 0x8b, 0xd8,				   /* mov %rax,%rbx */
		0x4c, 0x8b, 0x14, 0x24,				   /* mov (%rsp),%r10 */
		0x48, 0x8b, 0x74, 0x24, 0x08,			   /* mov 8(%rsp),%rsi */
		0xc5, 0xfa, 0x7e, 0x84, 0x24, 0x80, 0,	  0,	0, /* vmovq 128(%rsp),%xmm0 */
		0x62, 0xf1, 0xfe, 0x48, 0x6f, 0x4c, 0x24, 0x01,	   /* vmovdqu64 64(%rsp),%zmm1 */
		0x48, 0x81, 0xc4, 0x90, 0,    0,    0,		   /* add $144,%rsp */
	};
	JVM(21);

	jvm_call_compiled(jvm, "a");
	jvm->pc = jvm_code_address(jvm, JVM_AT_DEOPT_HANDLER + 8);
	memcpy(&jvm->memory[jvm->pc - JVM_START], restore, sizeof(restore));
	jvm->sp -= 144;
	jvm_call_native(jvm);
	assert_stack(". m a .", STOP_WHOLE);
}

TEST(hotspot_return_barrier_ends_a_virtual_thread)
{
	JVM(21);

	jvm_call_stub(jvm, "StubRoutines");
	jvm->sp -= 8;
	jvm_call_interpreted(jvm, 'v');
	assert_stack("v", STOP_FRAMES_ON_HEAP);
}

TEST(hotspot_stray_address_in_a_stub_is_no_return_barrier)
{
	for (unsigned int version = 17; version <= 21; version += 4) {
		JVM(version);

		jvm_call_stub(jvm, version == 17 ? "StubRoutines" : "vtable chunks");
		jvm->sp -= 8;
		jvm_call_interpreted(jvm, 'x');
		jvm_call_compiled(jvm, "a");
		assert_stack("a", STOP_BAD_FRAME);
	}
}

TEST(hotspot_deep_stack_keeps_its_innermost_frames)
{
	JVM(17);
	uint64_t pc;

	jvm_call_compiled(jvm, "abc");
	pc = jvm->pc;
	for (int i = 0; i < MAX_USER_FRAMES; i++, jvm->sp -= JVM_FRAME_BYTES)
		jvm_put(jvm, jvm->sp - 8, pc, 8);
	free(jvm_walk(jvm));
	assert_int_equal(jvm->walk.stop, STOP_TOO_DEEP);
	assert_int_equal(jvm->walk.depth, MAX_USER_FRAMES);
}

TEST(hotspot_process_with_another_layout_gets_no_names)
{
	JVM(17);
	uint64_t last =
		JVM_START + jvm->file.hotspot.entry_vaddrs[jvm->file.hotspot.nr_entries - 1];

	jvm_put(jvm, last + 32, 8, 8);
	assert_stack(". ? ?", STOP_WHOLE);
}

TEST(hotspot_layout_tells_what_another_process_could_mend)
{
	JVM(17);
	const char *problem = NULL;

	jvm_put(jvm, JVM_START + AT(version_vaddr), 0, 4);
	assert_int_equal(jvm_read_layout(jvm, &problem), -EAGAIN);
	jvm->read_error = -ESRCH;
	assert_int_equal(jvm_read_layout(jvm, &problem), -EAGAIN);
	assert_null(problem);

	jvm->read_error = -EACCES;
	assert_int_equal(jvm_read_layout(jvm, &problem), -EPERM);
	assert_non_null(strstr(problem, "CAP_SYS_PTRACE"));
	jvm->read_error = 0;
	jvm_put(jvm, JVM_START + AT(version_vaddr), 26, 4);
	assert_int_equal(jvm_read_layout(jvm, &problem), -ENOTSUP);
	assert_non_null(strstr(problem, "version of Java"));
}
