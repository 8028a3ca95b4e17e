/* A stack as perf, bcc, bpftrace and DTrace print it: a frame to a line, the innermost first. */
#pragma once

#include "format/stack_reader.h"

struct printed_frame {
	uint32_t name;	 /* a position in the stack's text */
	uint32_t source; /* likewise, plus one; or 0 */
	uint32_t line;
	uint64_t address; /* 0 if none is printed */
	enum frame_kind kind;
	bool is_inlined;
};

/* A zeroed one is empty. */
struct printed_stack {
	VEC(struct printed_frame) frames;
	char_vec text;
	bool is_too_deep; /* so its outer frames are dropped */
};

void printed_stack_clear(struct printed_stack *stack);
void printed_stack_free(struct printed_stack *stack);

/* If `text` begins with a hexadecimal number that is a whole word, returns what follows. */
char *printed_address(const char *text, uint64_t *ret);

/*
 * Adds the caller of the frames so far, from perf's "SYMBOL+OFFSET (FILE)", bcc's
 * "SYMBOL+OFFSET [FILE]" or DTrace's "FILE`SYMBOL+OFFSET". Only the symbol is needed. Cuts the text
 * up.
 */
void printed_stack_add(struct printed_stack *stack, uint64_t address, char *text);

/* For the frame that was added last. */
void printed_stack_set_source(struct printed_stack *stack, const char *path, uint32_t line);

static inline const char *printed_name(const struct printed_stack *stack,
				       const struct printed_frame *frame)
{
	return stack->text.items + frame->name;
}

/* The node of the stack below `root`, or PROFILE_FULL. An empty stack has one unknown frame. */
uint32_t printed_stack_node(const struct printed_stack *stack, struct profile *profile,
			    uint32_t root, bool drops_inlined);
