/*
 * x86_trace.c proves the height of the stack from a function's start. That fails where no start is
 * known and callees are out of sight, and V8's builtins break its rules at each tail call. Code
 * that keeps a frame pointer needs less: only whether the frame is there, at each instruction.
 *
 * That changes only in a prologue and an epilogue. So instructions that control passes between,
 * in either direction, are alike in it, and form a region. A region is framed if a prologue leads
 * into it, or it ends in the epilogue of one. It is bare if only the return address is on the stack
 * at one of its instructions, and none of them moves sp. One with signs of both gets no rule.
 *
 * A call may never return, and another function may follow it. So the regions on both sides of
 * calls form a group, whose signs count for all of them only if they agree.
 */
#include "unwind/x86_frames.h"

#include "elf/x86_decode.h"

#define MAX_PROLOGUE_STEPS 32 /* between the push and the mov, where gcc puts other work */
#define RAX 0
#define R11 11
#define REX_R 4
#define REX_B 1

enum sign {
	SIGN_FRAMED = 1,   /* rbp is this function's frame pointer */
	SIGN_UNFRAMED = 2, /* it is not */
	SIGN_EMPTY = 4,	   /* only the return address is on the stack */
	SIGN_MOVES_SP = 8,
	SIGN_CALLS = 16,
};

enum role {
	ROLE_PLAIN,
	ROLE_ENTRY,    /* the push that begins a prologue */
	ROLE_PROLOGUE, /* the rest of that */
	ROLE_EPILOGUE, /* gives rbp back to the caller */
	ROLE_LOSES_BP, /* sets it in any other way */
};

/* The instructions are the members of two disjoint-set forests. */
enum forest {
	REGIONS,
	GROUPS,
	NR_FORESTS
};

struct step {
	uint32_t position;
	int32_t value;
	uint32_t parents[NR_FORESTS];
	uint8_t signs[NR_FORESTS]; /* of a root, those of its whole set */
	uint8_t effect;
	uint8_t reg;
	uint8_t role;
};

typedef VEC(struct step) step_vec; /* the last is a trap at the end of the code */

/* By `mov` or `lea`. Compilers never do that in a frame, but V8 leaves one so. */
static bool loads_bp(const uint8_t *code, size_t length)
{
	if (length < 3 || (code[0] & 0xf8) != 0x48)
		return false;
	if (code[1] == 0x8b || code[1] == 0x8d)
		return !(code[0] & REX_R) && (code[2] >> 3 & 7) == X86_BP;
	return code[1] == 0x89 && !(code[0] & REX_B) && (code[2] & 0xc7) == (0xc0 | X86_BP);
}

static enum role role_of(const uint8_t *code, const struct x86_instruction *in)
{
	if (in->effect == X86_LEAVE || (in->effect == X86_POP && in->reg == X86_BP))
		return ROLE_EPILOGUE;
	return in->effect == X86_CLEAR_BP || loads_bp(code, in->length) ? ROLE_LOSES_BP
									: ROLE_PLAIN;
}

static void add_step(step_vec *steps, size_t position, const struct x86_instruction *in,
		     enum role role)
{
	vec_push(steps, { position,
			  (int32_t)in->value,
			  { steps->count, steps->count },
			  .effect = in->effect,
			  .reg = in->reg,
			  .role = role });
}

static step_vec decode(const byte_vec *code)
{
	struct x86_instruction in;
	step_vec steps = { 0 };

	for (size_t at = 0; at < code->count; at += in.length) {
		if (!x86_decode(code->items + at, code->count - at, &in))
			in = (struct x86_instruction){ X86_JUMP_INDIRECT,
						       .length = 1 }; /* a dead end */
		add_step(&steps, at, &in, role_of(code->items + at, &in));
	}
	add_step(&steps, code->count, &(struct x86_instruction){ X86_TRAP }, ROLE_PLAIN);
	return steps;
}

static struct step *root_of(const step_vec *steps, const struct step *step, enum forest forest)
{
	struct step *at = &steps->items[step - steps->items];

	while (at != &steps->items[at->parents[forest]]) {
		at->parents[forest] = steps->items[at->parents[forest]].parents[forest];
		at = &steps->items[at->parents[forest]];
	}
	return at;
}

static void unite(const step_vec *steps, const struct step *a, const struct step *b,
		  enum forest forest)
{
	struct step *one = root_of(steps, a, forest), *other = root_of(steps, b, forest);
	struct step *first = one < other ? one : other, *second = one < other ? other : one;

	first->signs[forest] |= second->signs[forest];
	second->parents[forest] = first - steps->items;
}

static void add_signs(const step_vec *steps, const struct step *step, unsigned int signs)
{
	root_of(steps, step, REGIONS)->signs[REGIONS] |= signs;
}

static bool are_framed(unsigned int signs)
{
	return (signs & (SIGN_FRAMED | SIGN_UNFRAMED)) == SIGN_FRAMED;
}

static bool are_bare(unsigned int signs)
{
	return (signs & (SIGN_FRAMED | SIGN_EMPTY | SIGN_MOVES_SP)) == SIGN_EMPTY;
}

static bool moves_sp(enum x86_effect effect)
{
	return effect == X86_PUSH || effect == X86_POP || effect == X86_ADD_SP ||
	       effect == X86_LEAVE || x86_sets_sp(effect);
}

/* Whether the straight code that leads to this push has popped the same register. */
static bool puts_back(const step_vec *steps, const struct step *push)
{
	for (const struct step *step = push;
	     step > steps->items && step->effect < X86_CALL && push - step < MAX_PROLOGUE_STEPS;) {
		step--;
		if (step->effect == X86_POP && step->reg == push->reg)
			return true;
	}
	return false;
}

/*
 * Whether this instruction, just before a prologue, leaves something else on top of the stack. V8
 * pushes there to put a return address back: one that it has just popped into rax, or has held in
 * r11, which no function is given anything in.
 */
static bool hides_return_address(const step_vec *steps, const struct step *step)
{
	if (step->effect != X86_PUSH)
		return moves_sp(step->effect);
	return step->reg != R11 && !(step->reg == RAX && puts_back(steps, step));
}

/* Returns whether this push of rbp begins a prologue. */
static bool mark_prologue(const step_vec *steps, struct step *push)
{
	struct step *mov = push + 1;

	while (mov->effect == X86_OTHER && !mov->role && mov - push <= MAX_PROLOGUE_STEPS)
		mov++;
	if (mov->effect != X86_SP_TO_BP ||
	    (push > steps->items && hides_return_address(steps, push - 1))) {
		add_signs(steps, push, SIGN_UNFRAMED);
		return false;
	}
	push->role = ROLE_ENTRY;
	while (push++ < mov)
		push->role = ROLE_PROLOGUE;
	add_signs(steps, mov + 1, SIGN_FRAMED);
	return true;
}

/*
 * No jump that can be followed leads to the cases of a switch, so they are known by their epilogue.
 * It takes back the nearest push of rbp before it, and leaves only the return address.
 */
static void mark_frames(const step_vec *steps)
{
	bool is_in_framed_function = false;

	for (struct step *step = steps->items; step < vec_last(steps); step++) {
		if (step->effect == X86_PUSH && step->reg == X86_BP)
			is_in_framed_function = mark_prologue(steps, step);
		if (step->role == ROLE_EPILOGUE && is_in_framed_function &&
		    !moves_sp(step[1].effect))
			add_signs(steps, step, SIGN_FRAMED);
	}
}

static void pass_control(const step_vec *steps, const struct step *from, const struct step *to)
{
	if (to->role == ROLE_ENTRY)
		add_signs(steps, from, SIGN_UNFRAMED | SIGN_EMPTY);
	else if (to->effect != X86_TRAP) /* one trap may serve code with a frame and code without */
		unite(steps, from, to, REGIONS);
}

static void follow_jump(const step_vec *steps, const struct step *jump)
{
	int64_t target = (int64_t)jump[1].position + jump->value;
	size_t before = count_at_most(steps->items, steps->count, position, target);

	if (before && steps->items[before - 1].position == target)
		pass_control(steps, jump, &steps->items[before - 1]);
}

static void join_region(const step_vec *steps, const struct step *step)
{
	if (step->role == ROLE_ENTRY || step->role == ROLE_PROLOGUE)
		return;
	if (moves_sp(step->effect))
		add_signs(steps, step, SIGN_MOVES_SP);
	if (step->effect == X86_BRANCH || step->effect == X86_JUMP)
		follow_jump(steps, step);
	if (step->effect == X86_CALL)
		add_signs(steps, step, SIGN_CALLS);

	if (step->role == ROLE_EPILOGUE)
		add_signs(steps, step + 1, SIGN_UNFRAMED);
	else if (step->role == ROLE_LOSES_BP)
		add_signs(steps, step + 1, SIGN_UNFRAMED | SIGN_MOVES_SP);
	else if (step->effect == X86_RETURN || step->effect == X86_JUMP_BY_SLOT)
		add_signs(steps, step, SIGN_UNFRAMED | SIGN_EMPTY);
	else if (step->effect < X86_CALL || step->effect == X86_BRANCH)
		pass_control(steps, step, step + 1);
}

/* What neither calls nor moves sp could as well be the next function, and no caller is in it. */
static void join_group(const step_vec *steps, const struct step *call)
{
	const struct step *after = root_of(steps, call + 1, REGIONS);

	if (call[1].role != ROLE_ENTRY && after->signs[REGIONS] & (SIGN_CALLS | SIGN_MOVES_SP))
		unite(steps, root_of(steps, call, REGIONS), after, GROUPS);
}

static bool is_framed(const step_vec *steps, const struct step *step)
{
	const struct step *region = root_of(steps, step, REGIONS);

	return are_framed(region->signs[REGIONS]) ||
	       are_framed(root_of(steps, region, GROUPS)->signs[GROUPS]);
}

static void find_sets(const step_vec *steps)
{
	struct step *end = vec_last(steps);

	mark_frames(steps);
	for (struct step *step = steps->items; step < end; step++)
		join_region(steps, step);
	vec_for_each(step, steps)
		step->signs[GROUPS] = step->signs[REGIONS];
	for (struct step *step = steps->items; step < end; step++)
		if (step->effect == X86_CALL)
			join_group(steps, step);
	for (struct step *step = steps->items; step < end; step++)
		if (step->role == ROLE_EPILOGUE && is_framed(steps, step))
			add_signs(steps, step + 1, SIGN_EMPTY);
}

static bool are_most_calls_framed(const step_vec *steps)
{
	long balance = 0;

	vec_for_each(step, steps)
		if (step->effect == X86_CALL)
			balance += is_framed(steps, step) ? 1 : -1;
	return balance > 0;
}

static struct unwind_rule rule_at(const step_vec *steps, const struct step *step)
{
	struct unwind_rule rule = RULE_AT_ENTRY;

	if (step->role == ROLE_PROLOGUE) {
		rule.cfa_off = 16;
		rule.fp_off = -16;
	} else if (step->role != ROLE_ENTRY && is_framed(steps, step)) {
		rule = RULE_IN_FRAME;
	} else if (step->role != ROLE_ENTRY && step->effect != X86_RETURN &&
		   !are_bare(root_of(steps, step, REGIONS)->signs[REGIONS])) {
		rule = (struct unwind_rule){ .kind = UNWIND_NONE };
	}
	return rule;
}

bool x86_frames_add(struct code_map *map, struct code_range range)
{
	scoped(vec_free) byte_vec code = { 0 };
	scoped(vec_free) step_vec steps = { 0 };

	if (map->elf->word_size != 8 ||
	    elf_read_vaddr(map->elf, range.start, range.end - range.start, &code))
		return false;
	steps = decode(&code);
	find_sets(&steps);
	if (!are_most_calls_framed(&steps) ||
	    !code_map_begin_piece(map, range.start, code.count, range.start))
		return false;
	vec_for_each(step, &steps) {
		struct unwind_rule rule = rule_at(&steps, step);

		if (step->effect != X86_TRAP) /* it takes no samples, and would take a row */
			code_map_add_row(map, range.start + step->position, &rule);
	}
	code_map_settle(map);
	return true;
}
