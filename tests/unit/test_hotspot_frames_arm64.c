/* The steps out of HotSpot's wrappers and stubs on arm64, on a machine that is not that. */
#include "runtime/other_machine.h"

#if UNWIND_ARM64
#include "made_up_hotspot.h"
#include "unit.h"

#define JVM() scoped(jvm_free_p) struct made_up_jvm *jvm = in_java()
#define AT(member) (jvm->file.hotspot.layout.member)

#define BLR_X8 0xd63f0100
#define POP_RECORD 0xa8c17bfd /* ldp x29, x30, [sp], #16 */

static struct made_up_jvm *in_java(void)
{
	struct made_up_jvm *jvm = jvm_new(17);

	jvm_put(jvm, jvm->call_stub - 4, BLR_X8, 4);
	jvm_enter_java(jvm);
	jvm_call_interpreted(jvm, 'm');
	return jvm;
}

static void assert_stack(struct made_up_jvm *jvm, uint64_t lr, const char *expected, enum stop stop)
{
	static struct walk walk;
	scoped(free_p) char *spelled = NULL;

	walk.unwind = (struct unwind_state){ .pc = jvm->pc,
					     .address_mask = UINT64_MAX,
					     .regs = { [UNWIND_SP] = jvm->sp,
						       [UNWIND_FP] = jvm->fp,
						       [UNWIND_LR] = lr,
						       [UNWIND_R14] = jvm->thread } };
	unwind_begin(&walk.unwind);
	walk_reset(&walk, 1);
	stack_walk_with_runtimes(&walk, &jvm_ops, jvm, &(struct interpreted_settings){ 0 });
	spelled = jvm_spell(jvm, walk.leaf, walk.callers, walk.depth);
	assert_string_equal(spelled, expected);
	assert_int_equal(walk.stop, stop);
}

static void push_record(struct made_up_jvm *jvm, uint64_t lr)
{
	jvm->sp -= 16;
	jvm_put(jvm, jvm->sp, jvm->fp, 8);
	jvm_put(jvm, jvm->sp + 8, lr, 8);
	jvm->fp = jvm->sp;
}

/* The wrapper of the native method n, after its call. Returns lr, which still points there. */
static uint64_t call_wrapper(struct made_up_jvm *jvm)
{
	jvm_call_compiled(jvm, "n");
	jvm_put(jvm, jvm_get(jvm, jvm->blob + AT(blob_name)), 0x6e2065766974616e, 8); /* native n */
	jvm_put(jvm, jvm->pc - 4, BLR_X8, 4);
	jvm->fp = jvm->sp + JVM_FRAME_BYTES - 16;
	jvm->pc += 4;
	return jvm->pc - 4;
}

TEST(hotspot_arm64_wrapper_is_not_its_own_caller_in_the_barrier_of_g1)
{
	JVM();
	uint64_t lr = call_wrapper(jvm), fp = jvm->fp;

	assert_stack(jvm, lr, ". m n", STOP_WHOLE);
	push_record(jvm, lr);
	assert_stack(jvm, lr, ". m n", STOP_WHOLE);

	/* What ends the barrier is what would end the wrapper. */
	jvm_put(jvm, jvm->pc, POP_RECORD, 4);
	assert_stack(jvm, lr, ". m n", STOP_WHOLE);
	jvm->pc += 4;
	jvm->sp += 16;
	jvm->fp = fp;
	assert_stack(jvm, lr, ". m n", STOP_WHOLE);
}

TEST(hotspot_arm64_wrapper_is_not_its_own_caller_when_the_barrier_calls_the_vm)
{
	JVM();

	push_record(jvm, call_wrapper(jvm));
	jvm_call_native(jvm);
	assert_stack(jvm, 0, ". m n .", STOP_WHOLE);
}

TEST(hotspot_arm64_stub_with_a_frame_is_left_by_lr_only_at_its_start)
{
	JVM();
	uint64_t lr = jvm->pc, sp = jvm->sp;

	jvm_call_stub(jvm, "rethrow");
	jvm_put(jvm, jvm->blob + AT(blob_frame_words), 4, 4);
	jvm->sp = sp;
	assert_stack(jvm, lr, ". m [rethrow]", STOP_WHOLE);
	jvm->pc += 8;
	jvm->sp -= 32;
	assert_stack(jvm, lr, "[rethrow]", STOP_BAD_FRAME);
}
#endif
