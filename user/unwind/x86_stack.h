/* A function's stack frame at one instruction, and how the instruction changes it. */
#pragma once

#include "elf/x86_decode.h"
#include "unwind_rule.h"

/*
 * Assembly that aligns sp without the usual frame first copies it to some register, and may then
 * store that in the aligned frame. So do FFmpeg, x264, dav1d, libjpeg-turbo and BLAKE3.
 */
struct x86_anchor {
	enum {
		X86_NO_ANCHOR,
		X86_ANCHOR_OFFERED, /* sp has just been copied, and is not aligned yet */
		X86_ANCHOR_IN_REG,
		X86_ANCHOR_AT_SP, /* at slot(%rsp) */
		X86_ANCHOR_AT_BP,
	} state : 8;
	uint8_t reg;
	int16_t height; /* CFA - the copy */
	int32_t slot;
};

struct x86_stack {
	int32_t height; /* CFA - sp; negative if that is not known, which needs a frame or an anchor
			 */
	int16_t fp_off; /* as in struct unwind_rule */
	int16_t bx_off;
	bool has_frame; /* rbp = CFA - 16 */
	bool is_root;
	bool after_clone;
	bool saves_others; /* than rbp and rbx */
	struct x86_anchor anchor;
};

#define X86_STACK_AT_ENTRY \
	((struct x86_stack){ .height = 8, .fp_off = UNWIND_SAME, .bx_off = UNWIND_SAME })

enum x86_outcome {
	X86_GO_ON,
	X86_PATH_ENDS,
	X86_CONTRADICTION
};

/* For an instruction that does not transfer control. The path ends if the CFA is lost. */
enum x86_outcome x86_stack_apply(struct x86_stack *stack, const struct x86_instruction *in);

/* Whether only the return address is on it. */
bool x86_stack_is_empty(const struct x86_stack *stack);

/* Whether the code has aligned sp by itself, and the CFA is found by the anchor. */
bool x86_stack_is_anchored(const struct x86_stack *stack);

/* Whether it holds more than the return address, leaving out what lies below an anchor. */
bool x86_stack_has_grown(const struct x86_stack *stack);

/* Whether the ABI allows a call from here. */
bool x86_stack_is_aligned(const struct x86_stack *stack);

/* Whether both lead to the same CFA. */
bool x86_stacks_agree(const struct x86_stack *a, const struct x86_stack *b);

struct unwind_rule x86_stack_to_rule(const struct x86_stack *stack);
