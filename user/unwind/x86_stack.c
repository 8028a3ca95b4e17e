#include "unwind/x86_stack.h"

#include "unwind/code_map.h"

#define WORD 8
#define MAX_HEIGHT (1 << 28)
#define UNKNOWN_HEIGHT (-1)

bool x86_stack_is_anchored(const struct x86_stack *stack)
{
	return stack->anchor.state > X86_ANCHOR_OFFERED;
}

bool x86_stack_is_empty(const struct x86_stack *stack)
{
	return stack->height == WORD && !stack->has_frame;
}

bool x86_stack_has_grown(const struct x86_stack *stack)
{
	return x86_stack_is_anchored(stack) ? stack->anchor.height > X86_STACK_AT_ENTRY.height
					    : !x86_stack_is_empty(stack);
}

bool x86_stack_is_aligned(const struct x86_stack *stack)
{
	return stack->is_root || stack->has_frame || x86_stack_is_anchored(stack) ||
	       stack->height % 16 == 0;
}

bool x86_stacks_agree(const struct x86_stack *a, const struct x86_stack *b)
{
	if (a->is_root || b->is_root)
		return true;
	if (x86_stack_is_anchored(a) || x86_stack_is_anchored(b))
		return a->anchor.state == b->anchor.state && a->anchor.reg == b->anchor.reg &&
		       a->anchor.height == b->anchor.height && a->anchor.slot == b->anchor.slot;
	return a->has_frame == b->has_frame && (a->has_frame || a->height == b->height);
}

static bool grow(struct x86_stack *stack, int64_t bytes)
{
	if (stack->anchor.state == X86_ANCHOR_AT_SP) {
		bytes += stack->anchor.slot;
		stack->anchor.slot = (int32_t)bytes;
		return bytes >= 0 && bytes <= MAX_HEIGHT;
	}
	if (stack->height == UNKNOWN_HEIGHT)
		return true;
	bytes += stack->height;
	if (bytes < (stack->has_frame ? 2 * WORD : WORD) || bytes > MAX_HEIGHT)
		return false;
	stack->height = (int32_t)bytes;
	/* A register has been restored by the time that its slot is given up. */
	if (stack->fp_off < -bytes)
		stack->fp_off = UNWIND_SAME;
	if (stack->bx_off < -bytes)
		stack->bx_off = UNWIND_SAME;
	return true;
}

static int16_t *slot_of(struct x86_stack *stack, uint8_t reg)
{
	return reg == X86_BP ? &stack->fp_off : reg == X86_BX ? &stack->bx_off : NULL;
}

static void save(struct x86_stack *stack, uint8_t reg, int64_t from_sp)
{
	int64_t offset = from_sp - stack->height;
	bool fits = stack->height > 0 && offset >= INT16_MIN && offset < 0;
	int16_t *slot = slot_of(stack, reg);

	if (slot && *slot == UNWIND_SAME)
		*slot = (int16_t)(fits ? offset : UNWIND_LOST);
	stack->saves_others |= !slot;
	if (stack->anchor.state == X86_ANCHOR_IN_REG && reg == stack->anchor.reg && from_sp >= 0 &&
	    from_sp <= MAX_HEIGHT) {
		stack->anchor.state = X86_ANCHOR_AT_SP;
		stack->anchor.slot = (int32_t)from_sp;
	}
}

/* An epilogue that does not mirror the prologue belongs to another function. */
static bool pop(struct x86_stack *stack, uint8_t reg)
{
	const int16_t *slot = slot_of(stack, reg);

	if (slot && *slot == UNWIND_SAME)
		return false;
	if (stack->has_frame && reg == X86_BP) {
		bool is_on_top = stack->height == 2 * WORD || stack->height == UNKNOWN_HEIGHT;

		*stack = X86_STACK_AT_ENTRY;
		return is_on_top;
	}
	if (!stack->has_frame && ((stack->fp_off == -stack->height && reg != X86_BP) ||
				  (stack->bx_off == -stack->height && reg != X86_BX)))
		return false;
	return grow(stack, -WORD);
}

static void offer_anchor(struct x86_stack *stack, uint8_t reg, int64_t from_sp)
{
	int64_t height = stack->height - from_sp;

	if (!stack->has_frame && !x86_stack_is_anchored(stack) && height >= 0 &&
	    height <= INT16_MAX)
		stack->anchor = (struct x86_anchor){ X86_ANCHOR_OFFERED, reg, (int16_t)height, 0 };
}

/* sp takes the anchor's value, plus offset. */
static enum x86_outcome return_to_anchor(struct x86_stack *stack, int64_t offset)
{
	stack->height = stack->anchor.height;
	stack->anchor = (struct x86_anchor){ X86_NO_ANCHOR };
	return grow(stack, -offset) ? X86_GO_ON : X86_CONTRADICTION;
}

/* For an instruction that sets sp by other than a constant step, in a function with no frame. */
static enum x86_outcome set_frameless_sp(struct x86_stack *stack, const struct x86_instruction *in)
{
	struct x86_anchor *anchor = &stack->anchor;
	uint8_t from = in->effect == X86_BP_TO_SP    ? X86_BP
		       : in->effect == X86_REG_TO_SP ? in->reg
						     : X86_NO_REG;

	switch (anchor->state) {
	case X86_ANCHOR_OFFERED:
		if (in->effect != X86_ALIGN_SP)
			return X86_PATH_ENDS;
		anchor->state = X86_ANCHOR_IN_REG;
		stack->height = UNKNOWN_HEIGHT;
		return X86_GO_ON;
	case X86_ANCHOR_IN_REG:
		/* If sp comes back from elsewhere, the register may have been put to other use. */
		return from == anchor->reg ? return_to_anchor(stack, in->value) : X86_CONTRADICTION;
	case X86_ANCHOR_AT_SP:
		return in->effect == X86_LOAD_SP && in->value == anchor->slot
			       ? return_to_anchor(stack, 0)
			       : X86_PATH_ENDS;
	case X86_ANCHOR_AT_BP:
		if (in->effect == X86_LOAD_SP)
			return return_to_anchor(stack, 0);
		return from == X86_BP ? X86_GO_ON : X86_PATH_ENDS;
	default:
		return X86_PATH_ENDS;
	}
}

enum x86_outcome x86_stack_apply(struct x86_stack *stack, const struct x86_instruction *in)
{
	bool sound = true;

	if (stack->is_root)
		return X86_GO_ON;
	switch (in->effect) {
	case X86_PUSH:
		sound = grow(stack, WORD);
		save(stack, in->reg, 0);
		break;
	case X86_LEAVE:
		sound = stack->has_frame;
		*stack = X86_STACK_AT_ENTRY;
		break;
	case X86_POP:
		sound = pop(stack, in->reg);
		break;
	case X86_SAVE:
		save(stack, in->reg, in->value);
		break;
	case X86_ADD_SP:
		sound = grow(stack, -in->value);
		break;
	case X86_SP_TO_BP:
		sound = !stack->has_frame;
		stack->has_frame = stack->height == 2 * WORD && stack->fp_off == -2 * WORD;
		if (stack->anchor.state == X86_ANCHOR_AT_SP)
			stack->anchor.state = X86_ANCHOR_AT_BP;
		offer_anchor(stack, X86_BP, 0);
		break;
	case X86_SP_TO_REG:
		offer_anchor(stack, in->reg, in->value);
		break;
	case X86_BP_TO_SP:
	case X86_REG_TO_SP:
	case X86_LOAD_SP:
	case X86_ALIGN_SP:
	case X86_CHANGE_SP:
		if (!stack->has_frame)
			return set_frameless_sp(stack, in);
		stack->height = in->effect == X86_BP_TO_SP
					? 2 * WORD - (int32_t)MAX(in->value, -MAX_HEIGHT)
					: UNKNOWN_HEIGHT;
		sound = in->effect != X86_BP_TO_SP || in->value <= 0;
		break;
	case X86_CLEAR_BP:
		/* The ABI's mark of the outermost frame. Anywhere else it only loses the caller's
		 * rbp. */
		stack->is_root = stack->after_clone;
		if (stack->fp_off == UNWIND_SAME)
			stack->fp_off = UNWIND_LOST;
		break;
	default:
		/* We do not know which registers this writes. */
		if (stack->anchor.state == X86_ANCHOR_OFFERED)
			stack->anchor.state = X86_NO_ANCHOR;
		break;
	}
	return sound ? X86_GO_ON : X86_CONTRADICTION;
}

static void describe_anchor(const struct x86_anchor *anchor, struct unwind_rule *rule)
{
	static const uint8_t first_regs[] = { UNWIND_AX, UNWIND_CX, UNWIND_DX, UNWIND_BX,
					      UNWIND_SP, UNWIND_FP, UNWIND_SI, UNWIND_DI };

	if (anchor->state == X86_ANCHOR_IN_REG) {
		rule->cfa_reg = anchor->reg < UNWIND_R8 ? first_regs[anchor->reg] : anchor->reg;
		rule->cfa_off = anchor->height;
		return;
	}
	rule->kind = UNWIND_DEREF;
	rule->cfa_reg = anchor->state == X86_ANCHOR_AT_SP ? UNWIND_SP : UNWIND_FP;
	rule->cfa_off = anchor->slot;
	rule->cfa_add = anchor->height;
}

struct unwind_rule x86_stack_to_rule(const struct x86_stack *stack)
{
	struct unwind_rule rule = RULE_AT_ENTRY;

	if (stack->is_root)
		return (struct unwind_rule){ .kind = UNWIND_END };
	if (stack->after_clone)
		rule.kind = UNWIND_CLONE;
	rule.cfa_reg = stack->has_frame ? UNWIND_FP : UNWIND_SP;
	rule.cfa_off = stack->has_frame ? 2 * WORD : stack->height;
	if (x86_stack_is_anchored(stack))
		describe_anchor(&stack->anchor, &rule);
	if (!stack->saves_others)
		rule.flags |= UNWIND_KEEPS_OTHERS;
	rule.fp_off = stack->fp_off;
	rule.bx_off = stack->bx_off;
	return rule;
}
