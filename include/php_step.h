/*
 * PHP's step inside the native walk. The loop jumps to the JIT's code, which makes no frame of its
 * own. So that code is recorded as the loop, and is left by the loop's rule.
 */
#pragma once

#include "php_code.h"
#include "php_globals.h"
#include "walk_step.h"

#define PHP_SEARCHED_WORDS 32	 /* of the stack; the loop's frame has at most 26 */
#define PHP_MAX_FRAME_BYTES 1024 /* with the registers that are saved when a trace is left */
#define PHP_LOWEST_CODE 0x10000

/*
 * A process's memo is the address of its loop. Or else it has this bit, the time of the next search
 * and, in its lowest bits, the logarithm of the last wait.
 */
#define PHP_NOT_FOUND (1ULL << 63)
#define PHP_WAIT_BITS 63ULL
#define PHP_LEAST_WAIT 19 /* 0.5 ms, as a search also fails from a regular expression */
#define PHP_MOST_WAIT 32

UNWIND_INLINE __u64 php_memo_key(__u64 process)
{
	return hash_add(process, INTERPRETER_PHP);
}

UNWIND_INLINE __u64 php_code_address(const struct walk *w, __u64 word)
{
#if UNWIND_ARM64
	word &= w->unwind.address_mask;
#endif
	return word;
}

/* PHP's index among the files that the walk has noted, or -1. */
WALK_FUNCTION int php_find_noted(void)
{
	struct walk *w = walk_current();

	for (__u32 i = 0; w && i < MAX_STACK_INTERPRETERS && i < w->nr_interpreters; i++) {
		const struct interpreter *file = walk_find_interpreter(w->interpreters[i].code_id);

		if (file && file->kind == INTERPRETER_PHP)
			return (int)i;
	}
	return -1;
}

/* Other runtimes' code comes here too, so a process is searched less and less often. */
WALK_FUNCTION int php_search_is_due(__u64 key)
{
	__u64 memo = walk_recall(key), now_ns = walk_now_ns(), wait = memo & PHP_WAIT_BITS;

	if (now_ns < (memo & ~PHP_NOT_FOUND))
		return false;
	wait = wait < PHP_LEAST_WAIT ? PHP_LEAST_WAIT : wait + (wait < PHP_MOST_WAIT);
	walk_remember(key, PHP_NOT_FOUND | ((now_ns + (1ULL << wait)) & ~PHP_WAIT_BITS) | wait);
	return true;
}

/* 0 if it cannot be code. */
WALK_FUNCTION __u64 php_word_on_stack(__u64 index)
{
	struct walk *w = walk_current();
	__u64 word;

	if (!w)
		return 0;
	word = php_code_address(w,
				walk_read_word(w->unwind.regs[UNWIND_SP] + index * sizeof(word)));
	return word >= PHP_LOWEST_CODE ? word : 0;
}

/* Notes PHP's file: by the memo, or else by the loop's return address, which is not far off. */
WALK_FUNCTION int php_seek_file(__u64 key)
{
	__u64 memo = walk_recall(key);

	if (memo && !(memo & PHP_NOT_FOUND))
		walk_note_code(memo);
	else if (php_search_is_due(key))
		for (int i = 0; i < PHP_SEARCHED_WORDS; i++)
			walk_note_code(php_word_on_stack(i));
	return 0;
}

/* The JIT's code has PHP's current frame in a register, or one that is next to it. */
WALK_FUNCTION int php_holds_frame(__u64 current, __u64 held)
{
	__u64 caller = offsetof(struct php_frame, caller);

	return current && held &&
	       (held == current || walk_read_word(held + caller) == current ||
		walk_read_word(current + caller) == held);
}

/* How far the stubs that the JIT shares have moved sp, by what they do after their call. */
WALK_FUNCTION __u32 php_pushed_bytes(__u64 pc)
{
	__u64 code = walk_read_word(pc);

	if ((code & 0xffffff) == 0xc48148) /* add $n,%rsp */
		return (__u16)(code >> 24);
	return (code & 0xffffffffff) == 0xc308c48348 ? 16 : 0; /* add $8,%rsp; ret */
}

/* Whether the walk's rule leads to a call in the nth noted file, as the loop's callers are. */
WALK_FUNCTION int php_rule_holds(__u32 nth)
{
	struct walk *w = walk_current();
	const struct mapped_interpreter *mapped;
	const struct interpreter *file;
	bool is_in_file = false;
	__u64 cfa = 0, pc;

	if (!w)
		return false;
	mapped = &w->interpreters[nth % MAX_STACK_INTERPRETERS];
	file = walk_find_interpreter(mapped->code_id);
	if (!file || unwind_get(&w->unwind, 0, &w->rule,
				w->rule.cfa_reg == UNWIND_FP ? UNWIND_FP : UNWIND_SP, &cfa))
		return false;
	cfa += w->rule.cfa_off;
	if (cfa - w->unwind.regs[UNWIND_SP] > PHP_MAX_FRAME_BYTES)
		return false;
	pc = php_code_address(w, walk_read_word(cfa + w->rule.ra_off));
	for (int i = 0; i < MAX_INTERPRETER_SEGMENTS && !is_in_file; i++)
		is_in_file = pc - mapped->load_bias - file->segments[i].vaddr <
			     file->segments[i].range.size;
	/* A forked worker has no page of the code that it has not yet returned to. */
	return is_in_file && unwind_may_return_to(0, pc);
}

/* Records the frame and sets its rule. Returns false, with neither done, unless it is the JIT's. */
WALK_FUNCTION int php_record_generated(__u64 key)
{
	struct walk *w = walk_current();
	const struct mapped_interpreter *mapped;
	const struct interpreter *file;
	int nth = php_find_noted();

	if (!w || nth < 0)
		return false;
	mapped = &w->interpreters[(__u32)nth % MAX_STACK_INTERPRETERS];
	file = walk_find_interpreter(mapped->code_id);
	if (!file)
		return false;
	if (walk_recall(key) != mapped->load_bias + file->php.loop_vaddr)
		walk_remember(key, mapped->load_bias + file->php.loop_vaddr);
	if (file->php.jit_rule.kind == UNWIND_NONE ||
	    (w->unwind.interrupted && !php_holds_frame(php_current_frame(&file->php, mapped),
						       w->unwind.regs[PHP_FRAME_REGISTER])))
		return false;
	w->rule = file->php.jit_rule;
	if (w->rule.cfa_reg == UNWIND_SP)
		w->rule.cfa_off += (__s32)php_pushed_bytes(w->unwind.pc);
	if (!php_rule_holds(nth))
		return false;
	walk_add_frame(w, (struct frame){ mapped->code_id, php_jit_offset(file) });
	return true;
}

/* The JIT's code calls only native code, so the frame inside it is never generated. */
WALK_FUNCTION int php_may_be_generated(__u64 process)
{
	struct walk *w = walk_current();

	return w && walk_current_interpreter() && !w->is_32_bit &&
	       (!w->depth || walk_native_frame(w, w->depth - 1).code_id != process);
}

/*
 * Records a frame of generated code, whose code ID is `process`, and steps to its caller. Returns
 * STOP_NO_RULE, and does neither, if the code is not PHP's.
 */
UNWIND_INLINE int php_take_frame(__u64 process)
{
	if (!php_may_be_generated(process))
		return STOP_NO_RULE;
	if (php_find_noted() < 0)
		php_seek_file(php_memo_key(process));
	return php_record_generated(php_memo_key(process)) ? walk_step() : STOP_NO_RULE;
}
