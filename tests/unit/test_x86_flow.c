#include "fixture.h"

TEST(flow_tracks_the_height_of_the_stack)
{
	fixture_build("", FUNCTION("f", "push %rbx; pushed: sub $32,%rsp; body: jz other\n"
					"add $32,%rsp; pop %rbx; popped: ret\n"
					"other: add $32,%rsp; pop %rbx; ret"));
	assert_rule("f", "sp+8");
	assert_rule("pushed", "sp+16 bx@-16");
	assert_rule("body", "sp+48 bx@-16");
	assert_rule("popped", "sp+8");
	assert_rule("other", "sp+48 bx@-16");
}

TEST(flow_uses_a_frame_where_the_height_is_unknown)
{
	fixture_build("",
		      FUNCTION("f", "push %rbp; mov %rsp,%rbp; and $-64,%rsp; sub %rax,%rsp\n"
				    "body: leave; left: ret"),
		      FUNCTION("frameless", "sub %rax,%rsp; lost: ud2"));
	assert_rule("body", "fp+16 fp@-16");
	assert_rule("left", "sp+8");
	assert_rule("lost", "none");
}

TEST(noreturn_call_does_not_spill_into_the_next_function)
{
	fixture_build("", FUNCTION("f", "push %rax; calling: call die"),
		      "unnamed: push %rbx; inside: pop %rbx; ret", FUNCTION("die", "ud2"));
	assert_rule("calling", "sp+16");
	assert_rule("unnamed", "sp+8");
	assert_rule("inside", "sp+16 bx@-16");
}

TEST(code_that_contradicts_itself_gets_no_rule)
{
	fixture_build("", FUNCTION("unbalanced", "push %rax; pushed: ret"),
		      FUNCTION("growing", "push %rax; looping: jmp growing"));
	assert_rule("pushed", "none");
	assert_rule("looping", "none");
}

TEST(unreached_part_of_a_function_with_a_frame_is_no_new_function)
{
	fixture_build("",
		      FUNCTION("f", "push %rbp; mov %rsp,%rbp; leave; ret\n"
				    "push %rax; unreached: call *%rbx; int3"),
		      "unnamed: push %rax; calling: call *%rbx; int3");
	assert_rule("unreached", "none");
	assert_rule("calling", "sp+16");
}

TEST(part_of_a_function_that_cannot_be_followed_is_no_new_function)
{
	fixture_build("", FUNCTION("f", "push %rbp; mov %rsp,%rbp; jz further; ret\n"
					"further: push %rdi; calling: call *%rbx; int3"));
	assert_rule("calling", "none");
}

TEST(entry_point_is_the_outermost_frame)
{
	fixture_build("-e _start", ".globl _start",
		      FUNCTION("_start", "xor %ebp,%ebp; and $-16,%rsp; calling: call begin; hlt"),
		      "begin: sub $24,%rsp; begun: jmp begun");
	assert_rule("calling", "end");
	assert_rule("begun", "sp+32");
}

TEST(plt_with_no_cfi_is_followed)
{
	fixture_build("", ".section .plt,\"ax\"; .p2align 4\n"
			  "first: push slot(%rip); binding: jmp *slot(%rip); .p2align 4\n"
			  "stub: jmp *slot(%rip); push $0; pushed: jmp first; .p2align 4\n"
			  ".data; slot: .quad 0");
	assert_rule("stub", "sp+8");
	assert_rule("pushed", "sp+16");
	assert_rule("first", "sp+16");
	assert_rule("binding", "sp+24");
}

TEST(sigreturn_with_no_cfi_is_known_by_its_bytes)
{
	fixture_build("", "before: nop", FUNCTION("restorer", "mov $15,%rax; syscall"));
	assert_rule("before", "signal sp+160");
	assert_rule("restorer", "signal sp+160");
}

TEST(flow_follows_a_copy_of_sp_through_an_aligned_frame)
{
	fixture_build("",
		      FUNCTION("late", "push %rbx; push %rbp; mov %rsp,%rbp; and $-64,%rsp\n"
				       "by_fp: mov %rbp,%rsp; back: pop %rbp; pop %rbx; ret"),
		      FUNCTION("spilled", "mov %rsp,%rdx; sub $80,%rsp; and $-32,%rsp\n"
					  "by_reg: mov %rdx,64(%rsp); by_slot: push %rax\n"
					  "deeper: pop %rax; mov 64(%rsp),%rsp; left: ret"));
	assert_rule("by_fp", "fp+24 fp@-24 bx@-16");
	assert_rule("back", "sp+24 fp@-24 bx@-16");
	assert_rule("by_reg", "dx+8");
	assert_rule("by_slot", "*sp+64,8");
	assert_rule("deeper", "*sp+72,8");
	assert_rule("left", "sp+8");
}

/* V8's builtins call C in this way, from the middle of a frame. */
TEST(call_from_a_stack_that_guessed_code_has_aligned_proves_no_start)
{
	fixture_build("",
		      "before: ret; mov %rsp,%r10; sub $32,%rsp; and $-16,%rsp; mov %r10,24(%rsp)\n"
		      "in_part: call *%r15; mov 24(%rsp),%rsp; int3",
		      "mov %rsp,%r10; sub $32,%rsp; and $-16,%rsp; mov %r10,24(%rsp)\n"
		      "in_function: call *%r15; mov 24(%rsp),%rsp; ret");
	assert_rule("in_part", "none");
	assert_rule("in_function", "*sp+24,8");
}

TEST(jump_after_guessed_code_has_undone_its_alignment_proves_no_start)
{
	fixture_build("",
		      "before: ret; mov %rsp,%r10; sub $32,%rsp; and $-16,%rsp; mov %r10,24(%rsp)\n"
		      "in_part: call *%r15; mov 24(%rsp),%rsp; jmp *%rcx");
	assert_rule("in_part", "none");
}

TEST(copy_of_sp_that_may_have_been_overwritten_is_not_used)
{
	fixture_build("", FUNCTION("early", "mov %rsp,%rax; inc %rax; and $-32,%rsp; stale: ud2"),
		      FUNCTION("moved", "mov %rsp,%rax; and $-32,%rsp; mov %rax,(%rdi)\n"
					"xor %eax,%eax; reused: mov (%rdi),%rsp; ret"));
	assert_rule("stale", "none");
	assert_rule("reused", "none");
}

TEST(dead_code_that_bolt_leaves_does_not_use_up_the_limit)
{
	fixture_build("", ".section .bolt.org.text,\"ax\"; .fill 3<<20,1,0xcc",
		      WITH_CFI("described", "ret"),
		      FUNCTION("left", "push %rbx; in_old: pop %rbx; ret"),
		      ".section .rewritten,\"ax\"",
		      FUNCTION("moved", "push %rbx; in_new: pop %rbx; ret"));
	assert_rule("in_old", "sp+16 bx@-16");
	assert_rule("in_new", "sp+16 bx@-16");
}

TEST(unnamed_assembly_may_call_its_subroutines_with_any_alignment)
{
	fixture_build("", "before: ret; first: inc %eax; call before; between: call after; ret",
		      "after: dec %eax; ret", "part: inc %eax; in_part: call after; pop %rbx; ret");
	assert_rule("first", "sp+8");
	assert_rule("between", "sp+8");
	assert_rule("in_part", "none");
}
