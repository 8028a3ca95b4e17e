/*
 * As x86_flow.c does, this follows the instructions from each function's start.
 *
 * A trial follows every branch from one start, and is undone if it meets a contradiction. A call
 * may never return, so what comes after one is a trial of its own, run when the branches are done.
 * Code that no known start leads to is tried on a guess, and must prove its frame.
 */
#include "unwind/arm64_flow.h"

#include "unwind/arm64_frame.h"
#include "unwind/arm64_special.h"
#include "unwind/code_gaps.h"

#define MAX_REFINED_BYTES (32 << 20)
#define MAX_VISITS_PER_WORD 16 /* on average; undone trials could otherwise take quadratic time */

struct step {
	struct arm64_frame frame; /* before the instruction */
	uint32_t function;
	uint32_t trial;
	bool is_reached;
	bool is_start;
};

struct path {
	uint32_t position;
	uint32_t function;
	struct arm64_frame frame;
};
typedef VEC(struct path) path_vec;

struct flow {
	struct code_map *map;
	struct code_gaps gaps;
	struct step *steps;
	uint64_t visits_left;
	path_vec after_calls;
	/* Of the trial in progress */
	uint32_t trial;
	path_vec branches;
	u32_vec reached;
	bool is_proven;
};

static struct step *step_at(const struct flow *f, uint32_t position)
{
	return &f->steps[position / 4];
}

/* Beyond a gap's end, 0, which is a trap. */
static uint32_t word_at(const struct flow *f, uint32_t position, uint32_t skip)
{
	uint32_t word = 0;

	if (position + skip + sizeof(word) <= code_gaps_end(&f->gaps, position))
		memcpy(&word, f->gaps.code.items + position + skip, sizeof(word));
	return word;
}

static bool find_position(const struct flow *f, uint64_t vaddr, uint32_t *position)
{
	return vaddr % 4 == 0 && code_gaps_to_position(&f->gaps, vaddr, position) &&
	       *position + 4 <= code_gaps_end(&f->gaps, *position);
}

/* These two return false on a contradiction. */
static bool branch(struct flow *f, struct path path, const struct arm64_instruction *in)
{
	uint64_t target = code_gaps_to_vaddr(&f->gaps, path.position) + in->value;
	bool is_in_gap = find_position(f, target, &path.position);
	const struct code_piece *piece;

	/* The root jumps to an ordinary function, with 0 for a return address. */
	if (path.frame.is_root && in->effect == ARM64_JUMP)
		return path.frame.lr_is_scratch;
	if (is_in_gap && !step_at(f, path.position)->is_start) {
		vec_push(&f->branches, path);
		return true;
	}
	piece = is_in_gap ? NULL : code_map_piece_at(f->map, target);
	if (!is_in_gap && !(piece && piece->start == target))
		return true;
	f->is_proven = true;
	return arm64_frame_is_empty(&path.frame); /* a tail call */
}

/*
 * Assembly may jump into a row of equal cases: adr x, case; add x, x, index, lsl #n; br x. Given
 * the position of the br, this follows the case that is named.
 */
static bool branch_to_case(struct flow *f, struct path path, uint8_t reg)
{
	uint32_t adr, add;
	int32_t distance;

	if (path.position < path.function + 8)
		return true;
	path.position -= 8;
	adr = word_at(f, path.position, 0);
	add = word_at(f, path.position, 4);
	if ((adr & 0x9f00001f) != (0x10000000U | reg) ||
	    (add & 0xffe003ff) != (0x8b000000 | reg << 5 | reg))
		return true;
	distance = (int32_t)((adr & 0xffffe0) << 8 | (adr >> 29 & 3) << 11) >> 11;
	return branch(f, path, &(struct arm64_instruction){ ARM64_JUMP, .value = distance });
}

static bool follow(struct flow *f, struct path path)
{
	uint32_t end = code_gaps_end(&f->gaps, path.position), previous = 0;

	while (path.position + 4 <= end) {
		uint32_t word = word_at(f, path.position, 0);
		struct arm64_instruction in = arm64_decode(word);
		struct step *step = step_at(f, path.position);
		enum arm64_verdict verdict;

		if (!f->visits_left)
			return false;
		f->visits_left--;
		if (step->is_reached) {
			f->is_proven |= step->trial != f->trial;
			return arm64_frame_agrees(&step->frame, &path.frame);
		}
		if (step->is_start && path.position != path.function)
			return true;
		*step = (struct step){ path.frame, path.function, f->trial, true, step->is_start };
		vec_push(&f->reached, path.position);

		verdict = arm64_frame_apply(&path.frame, &in);
		if (verdict >= ARM64_LOSES_TRACK)
			return verdict == ARM64_LOSES_TRACK;
		f->is_proven |= verdict == ARM64_PROVES;
		if (step->frame.after_clone && in.effect == ARM64_BRANCH) {
			struct path child = { path.position, path.function, { .is_root = true } };

			if (!branch(f, child, &in))
				return false;
		} else if ((in.effect == ARM64_BRANCH || in.effect == ARM64_JUMP) &&
			   !branch(f, path, &in)) {
			return false;
		}
		if (in.effect == ARM64_JUMP_BY_REG)
			return branch_to_case(f, path, in.base);
		if (in.effect >= ARM64_JUMP)
			return true;
		/* In musl's clone, cbz x0 then sends the child on its way. */
		path.frame.after_clone = arm64_is_clone(previous, word) &&
					 arm64_frame_is_empty(&path.frame) &&
					 (word_at(f, path.position, 4) & 0xff00001f) == 0xb4000000;
		previous = word;
		path.position += 4;
		if (in.effect >= ARM64_CALL) {
			if (path.position + 4 <= end)
				vec_push(&f->after_calls, path);
			return true;
		}
	}
	return true;
}

static bool run_trial(struct flow *f, struct path start, bool needs_proof)
{
	size_t nr_after_calls = f->after_calls.count;
	bool holds = true;

	f->trial++;
	f->reached.count = f->branches.count = 0;
	f->is_proven = !needs_proof;
	vec_push(&f->branches, start);
	while (holds && f->branches.count)
		holds = follow(f, f->branches.items[--f->branches.count]);
	if (holds && f->is_proven)
		return true;
	vec_for_each(position, &f->reached)
		step_at(f, *position)->is_reached = false;
	f->after_calls.count = nr_after_calls;
	return false;
}

static bool try_start(struct flow *f, struct path start, bool needs_proof)
{
	if (step_at(f, start.position)->is_reached || !run_trial(f, start, needs_proof))
		return false;
	for (size_t i = 0; i < f->after_calls.count; i++)
		run_trial(f, f->after_calls.items[i], false);
	f->after_calls.count = 0;
	return true;
}

#define for_each_position(at, gap)                              \
	for (uint32_t at = (gap)->position + -(gap)->vaddr % 4; \
	     at + 4 <= (gap)->position + (gap)->size; at += 4)

static void note_start(struct flow *f, uint64_t vaddr)
{
	uint32_t position;

	if (find_position(f, vaddr, &position))
		step_at(f, position)->is_start = true;
}

static void find_starts(struct flow *f, const struct symbols *symbols)
{
	uint32_t position;

	vec_for_each(symbol, &symbols->list)
		if (find_position(f, symbol->vaddr, &position) && symbols_is_start(symbols, symbol))
			note_start(f, symbol->vaddr);
	note_start(f, elf_dynamic(f->map->elf, DT_INIT));
	note_start(f, elf_dynamic(f->map->elf, DT_FINI));
	vec_for_each(gap, &f->gaps.list) {
		for_each_position(at, gap) {
			struct arm64_instruction in = arm64_decode(word_at(f, at, 0));

			if (in.effect == ARM64_CALL)
				note_start(f, gap->vaddr + (at - gap->position) + in.value);
		}
	}
}

/* Tries what follows the end of other code: as a function, then as a case of the last switch. */
static void sweep(struct flow *f, const struct code_gap *gap)
{
	struct path next_case = { 0 };
	bool may_begin = true;

	for_each_position(at, gap) {
		uint32_t word = word_at(f, at, 0);
		struct arm64_instruction in = arm64_decode(word);
		const struct step *step = step_at(f, at);

		if (!step->is_reached && may_begin && word != ARM64_NOP &&
		    in.effect != ARM64_TRAP) {
			next_case.position = at;
			may_begin = false;
			if (!try_start(f, (struct path){ at, at }, true) && next_case.frame.height)
				try_start(f, next_case, true);
		}
		if (step->is_reached && in.effect == ARM64_JUMP_BY_REG && step->frame.height)
			next_case = (struct path){ at, step->function, step->frame };
		else if (step->is_reached ? step->function != next_case.function
					  : arm64_stores_lr(&in))
			next_case = (struct path){ 0 };
		/* An instruction that loses track of the frame is reached, but ends nothing. */
		if (step->is_reached)
			may_begin = in.effect >= ARM64_CALL;
		may_begin |= in.effect >= ARM64_JUMP;
	}
}

static void add_pieces(struct flow *f, const struct code_gap *gap)
{
	uint32_t piece_end = 0;
	bool has_piece = false;

	for_each_position(at, gap) {
		uint64_t vaddr = gap->vaddr + (at - gap->position);
		const struct step *step = step_at(f, at);
		struct unwind_rule rule = arm64_frame_to_rule(&step->frame);

		if (!step->is_reached)
			continue;
		if (at >= piece_end) {
			for (piece_end = at; piece_end + 4 <= gap->position + gap->size &&
					     step_at(f, piece_end)->is_reached &&
					     step_at(f, piece_end)->function == step->function;)
				piece_end += 4;
			has_piece =
				code_map_begin_piece(f->map, vaddr, piece_end - at,
						     code_gaps_to_vaddr(&f->gaps, step->function));
		}
		if (has_piece)
			code_map_add_row(f->map, vaddr, &rule);
	}
}

static void flow_begin(struct flow *f)
{
	f->steps = mem_zalloc((f->gaps.code.count / 4 + 1) * sizeof(*f->steps));
	f->visits_left = f->gaps.code.count / 4 * MAX_VISITS_PER_WORD;
}

static void flow_free(struct flow *f)
{
	vec_free(&f->after_calls);
	vec_free(&f->branches);
	vec_free(&f->reached);
	free(f->steps);
	code_gaps_free(&f->gaps);
}

static bool lacks_epilogue(const struct code_map *map, const struct code_piece *piece)
{
	for (uint32_t i = 0; i < piece->nr_rows; i++) {
		struct unwind_rule rule = code_map_row_rule(map, piece->first_row + i);
		bool is_empty =
			rule.cfa_reg == UNWIND_SP && !rule.cfa_off && rule.ra_off == UNWIND_LR;

		/* Go's rules are exact, as are gcc's for a large frame. */
		if (rule.kind != UNWIND_OFFSET || rule.flags & UNWIND_RA_AT_BASE || is_empty != !i)
			return false;
	}
	return piece->nr_rows > 1;
}

/*
 * LLVM before 15 describes a frame only as it is at calls: late in the prologue, and never undone.
 * In an epilogue that would skip the caller in silence.
 */
static void refine(struct code_map *map, size_t index)
{
	struct code_piece piece = map->pieces.items[index], refined;
	scoped(flow_free) struct flow f = { .map = map };

	if (elf_read_vaddr(map->elf, piece.start, piece.end - piece.start, &f.gaps.code) ||
	    f.gaps.code.count < 4)
		return;
	vec_push(&f.gaps.list, { piece.start, 0, f.gaps.code.count });
	flow_begin(&f);
	f.steps->is_start = true;
	if (!try_start(&f, (struct path){ 0 }, false) ||
	    !code_map_begin_piece(map, piece.start, piece.end - piece.start, piece.function))
		return;
	sweep(&f, f.gaps.list.items);
	for_each_position(at, f.gaps.list.items) {
		enum arm64_effect effect = arm64_decode(word_at(&f, at, 0)).effect;
		bool is_call = effect == ARM64_CALL || effect == ARM64_CALL_BY_REG;
		const struct step *step = step_at(&f, at);
		struct unwind_rule rule = step->is_reached && !step->function && !is_call
						  ? arm64_frame_to_rule(&step->frame)
						  : code_map_rule_at(map, piece.start + at);

		code_map_add_row(map, piece.start + at, &rule);
	}
	refined = map->pieces.items[--map->pieces.count];
	map->pieces.items[index] = refined;
}

void arm64_flow_refine(struct code_map *map)
{
	uint64_t bytes_left = MAX_REFINED_BYTES;

	for (size_t i = 0; i < map->nr_settled; i++) {
		const struct code_piece *piece = &map->pieces.items[i];
		uint64_t size = piece->end - piece->start;

		if (size <= MIN(bytes_left, FLOW_MAX_CODE_BYTES) && lacks_epilogue(map, piece)) {
			bytes_left -= size;
			refine(map, i);
		}
	}
}

void arm64_flow_add(struct code_map *map, const struct symbols *symbols)
{
	scoped(flow_free) struct flow f = { .map = map };
	uint32_t entry;

	arm64_special_add(map, symbols);
	f.gaps = code_gaps_read(map, symbols, ALL_CODE);
	flow_begin(&f);
	find_starts(&f, symbols);
	/* A library's entry may be any function. It then returns, which undoes this trial. */
	if (find_position(&f, map->elf->entry, &entry))
		try_start(&f, (struct path){ entry, entry, { .is_root = true } }, false);
	vec_for_each(gap, &f.gaps.list)
		for_each_position(at, gap)
			if (step_at(&f, at)->is_start)
				try_start(&f, (struct path){ at, at }, false);
	vec_for_each(gap, &f.gaps.list)
		sweep(&f, gap);
	vec_for_each(gap, &f.gaps.list)
		add_pieces(&f, gap);
	code_map_settle(map);
	arm64_special_finish(map);
}
