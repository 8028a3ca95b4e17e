/*
 * The unit of work is a trial: all that can be reached from one address without passing a
 * call. If its stack is right at one instruction, it is right at all. A trial is undone at once
 * if it contradicts itself or an earlier one, as by returning with something left on the stack.
 *
 * What follows a call is a trial of its own, since the call may never return, and a part of
 * another function may begin there. So a function is a set of trials, of which only the proven
 * are kept. A trial is proven if it
 *  - begins at a known function, or at a guessed one and reaches a call with a stack that
 *    is aligned, though not by an instruction that aligns any stack;
 *  - returns, or tears its frame down and jumps away;
 *  - joins proven code of its own function;
 *  - ends at a call that proven code follows, unless the callee seems never to return; or
 *  - follows a proven call to a function that has been seen to return.
 * The last reason is weakest, and waits until the rest has shown which functions return.
 */
#include "unwind/x86_trace.h"

#include "unwind/x86_callees.h"

#define WORK_PER_BYTE 4 /* instructions decoded, those of undone trials included */
#define NO_TRIAL UINT32_MAX

struct call {
	struct x86_start next;
	uint64_t callee; /* 0 if it is computed */
	bool is_direct;
	uint32_t trial;
	uint32_t next_trial; /* NO_TRIAL if that was undone */
};

struct join {
	uint32_t trials[2];
};

struct x86_trace {
	const struct code_gaps *gaps;
	uint32_t *step_at; /* by position: the index, plus one, of the step that covers it */
	bool *is_function;
	VEC(struct x86_step) steps;
	VEC(struct x86_start) queue;
	VEC(struct call) postponed; /* proven calls with nothing proven after them */
	struct x86_callees callees;
	size_t work_left;

	/* Of the function in progress. */
	size_t first_step;
	VEC(bool) is_proven; /* by trial */
	VEC(struct call) calls;
	VEC(struct join) joins;
	bool has_return;
	bool needs_return; /* or it may be the cold part of a function that has a frame */

	/* Of the trial in progress. */
	struct x86_start start;
	VEC(struct x86_start) branches;
};

struct x86_trace *x86_trace_new(const struct code_gaps *gaps)
{
	struct x86_trace *t = mem_zalloc(sizeof(*t));

	t->gaps = gaps;
	t->step_at = mem_zalloc(gaps->code.count * sizeof(*t->step_at));
	t->is_function = mem_zalloc(gaps->code.count);
	t->callees = x86_callees_new();
	t->work_left = gaps->code.count * WORK_PER_BYTE;
	return t;
}

void x86_trace_free(struct x86_trace *t)
{
	if (!t)
		return;
	free(t->step_at);
	free(t->is_function);
	vec_free(&t->steps);
	vec_free(&t->queue);
	vec_free(&t->postponed);
	x86_callees_free(&t->callees);
	vec_free(&t->is_proven);
	vec_free(&t->calls);
	vec_free(&t->joins);
	vec_free(&t->branches);
	free(t);
}

const struct x86_step *x86_trace_step_at(const struct x86_trace *t, uint32_t position)
{
	return t->step_at[position] ? &t->steps.items[t->step_at[position] - 1] : NULL;
}

void x86_trace_queue(struct x86_trace *t, struct x86_start start)
{
	vec_push(&t->queue, start);
}

static void queue_function(struct x86_trace *t, uint64_t vaddr, enum x86_trust trust)
{
	uint32_t position;

	if (!code_gaps_to_position(t->gaps, vaddr, &position) || t->is_function[position])
		return;
	vec_push(&t->queue, { position, position, X86_STACK_AT_ENTRY, trust });
	t->is_function[position] = trust == X86_KNOWN;
}

void x86_trace_queue_function(struct x86_trace *t, uint64_t vaddr)
{
	queue_function(t, vaddr, X86_KNOWN);
}

static void prove(struct x86_trace *t)
{
	*vec_last(&t->is_proven) = true;
}

static bool is_believed(const struct x86_trace *t)
{
	return t->start.trust < X86_GUESS;
}

bool x86_trace_doubted_subroutine(const struct x86_trace *t)
{
	return x86_callees_doubt_was_wrong(&t->callees);
}

static enum x86_outcome follow_call(struct x86_trace *t, const struct x86_instruction *in,
				    const struct x86_start *next, uint64_t callee)
{
	bool is_aligned = x86_stack_is_aligned(&next->stack), is_direct = in->callee == X86_DIRECT;

	/*
	 * A compiler may leave the stack as it is for a callee that it can see does not care, and
	 * so does assembly for its own subroutines. Such a call proves nothing.
	 */
	if (!is_aligned && !is_believed(t) &&
	    !(is_direct && x86_callees_is_subroutine(&t->callees, callee)) &&
	    (t->start.trust == X86_GUESS || t->needs_return ||
	     x86_stack_is_aligned(&t->start.stack))) {
		if (is_direct)
			vec_push(&t->callees.doubted, callee);
		return X86_CONTRADICTION;
	}
	t->needs_return |= !is_aligned && t->start.trust == X86_GUESS;
	/* Code that aligns the stack by itself would come here aligned from any height. */
	if (t->start.trust == X86_GUESS && is_aligned && !x86_stack_is_anchored(&next->stack))
		prove(t);
	vec_push(&t->calls, { *next, callee, is_direct, t->is_proven.count - 1, NO_TRIAL });
	return X86_PATH_ENDS;
}

/* Control may be leaving the function. That proves nothing of a stack that had no frame before. */
static void jump_away(struct x86_trace *t, const struct x86_stack *stack)
{
	if (stack->is_root || (x86_stack_is_empty(stack) && x86_stack_has_grown(&t->start.stack)))
		prove(t);
}

/* Control leaves the function, which must have cleared its frame. */
static enum x86_outcome leave_function(struct x86_trace *t, const struct x86_stack *stack,
				       bool is_return)
{
	if (stack->is_root)
		return is_return ? X86_CONTRADICTION : X86_PATH_ENDS;
	if (!x86_stack_is_empty(stack) && t->start.trust != X86_STUB)
		return X86_CONTRADICTION;
	prove(t);
	t->has_return |= is_return;
	return X86_PATH_ENDS;
}

static enum x86_outcome follow_jump(struct x86_trace *t, struct x86_start branch, uint64_t target)
{
	if (code_gaps_to_position(t->gaps, target, &branch.position))
		vec_push(&t->branches, branch);
	else if (branch.stack.is_root || x86_stack_is_empty(&branch.stack))
		jump_away(t, &branch.stack);
	else if (!is_believed(t))
		return X86_CONTRADICTION;
	return X86_GO_ON;
}

static uint64_t target_of(const struct x86_trace *t, const struct x86_instruction *in,
			  const struct x86_start *next)
{
	return code_gaps_to_vaddr(t->gaps, next->position) + in->value;
}

/* `next` is what follows the instruction. */
static enum x86_outcome follow(struct x86_trace *t, const struct x86_instruction *in,
			       struct x86_start *next)
{
	bool was_root = next->stack.is_root;
	enum x86_outcome outcome;

	switch (in->effect) {
	case X86_CALL:
		return follow_call(t, in, next,
				   in->callee == X86_COMPUTED ? 0 : target_of(t, in, next));
	case X86_BRANCH:
	case X86_JUMP:
		outcome = follow_jump(t, *next, target_of(t, in, next));
		return outcome == X86_GO_ON && in->effect == X86_JUMP ? X86_PATH_ENDS : outcome;
	case X86_RETURN:
	case X86_JUMP_BY_SLOT:
		return leave_function(t, &next->stack, in->effect == X86_RETURN);
	case X86_JUMP_INDIRECT:
		jump_away(t, &next->stack);
		return X86_PATH_ENDS;
	case X86_TRAP:
		return X86_PATH_ENDS;
	default:
		outcome = x86_stack_apply(&next->stack, in);
		if (next->stack.is_root && !was_root && t->start.trust != X86_KNOWN)
			return X86_CONTRADICTION;
		return outcome;
	}
}

static void mark(struct x86_trace *t, const struct x86_step *step, uint32_t value)
{
	for (uint32_t i = 0; i < step->length; i++)
		t->step_at[step->position + i] = value;
}

static bool claim(struct x86_trace *t, const struct x86_start *at, const struct x86_instruction *in)
{
	for (uint32_t i = 0; i < in->length; i++)
		if (t->step_at[at->position + i])
			return false;
	vec_push(&t->steps, { at->position, at->function, t->is_proven.count - 1, at->stack,
			      in->length, in->effect == X86_JUMP_INDIRECT, false });
	mark(t, vec_last(&t->steps), t->steps.count);
	return true;
}

/* False if the path and the step that it has come to contradict each other. */
static bool join(struct x86_trace *t, const struct x86_start *at)
{
	size_t index = t->step_at[at->position] - 1;
	struct x86_step *step = &t->steps.items[index];
	uint32_t trial = t->is_proven.count - 1;

	if (step->position != at->position || !x86_stacks_agree(&step->stack, &at->stack))
		return false;
	/* Two functions have frames of one size too often for that to prove anything. */
	if (step->function != at->function && !x86_stack_is_empty(&at->stack) && !is_believed(t))
		return false;
	step->is_joined = true;
	if (index < t->first_step && step->stack.is_root == at->stack.is_root)
		prove(t);
	else if (index >= t->first_step && step->trial != trial)
		vec_push(&t->joins, { { step->trial, trial } });
	return true;
}

static bool follow_path(struct x86_trace *t, struct x86_start at)
{
	uint32_t end = code_gaps_end(t->gaps, at.position);
	enum x86_outcome outcome = X86_GO_ON;
	struct x86_instruction in;

	while (outcome == X86_GO_ON && at.position < end) {
		if (t->is_function[at.position] && at.position != at.function)
			return leave_function(t, &at.stack, false) != X86_CONTRADICTION;
		if (t->step_at[at.position])
			return join(t, &at);
		if (!t->work_left ||
		    !x86_decode(t->gaps->code.items + at.position, end - at.position, &in) ||
		    !claim(t, &at, &in))
			return false;
		t->work_left--;
		at.position += in.length;
		outcome = follow(t, &in, &at);
	}
	return outcome != X86_CONTRADICTION;
}

static uint32_t run_trial(struct x86_trace *t, struct x86_start start)
{
	size_t nr_steps = t->steps.count, nr_calls = t->calls.count, nr_joins = t->joins.count;
	bool sound = true, had_return = t->has_return;

	t->start = start;
	vec_push(&t->is_proven, is_believed(t));
	t->branches.count = 0;
	vec_push(&t->branches, start);
	while (sound && t->branches.count)
		sound = follow_path(t, t->branches.items[--t->branches.count]);
	if (sound)
		return t->is_proven.count - 1;

	while (t->steps.count > nr_steps)
		mark(t, &t->steps.items[--t->steps.count], 0);
	t->is_proven.count--;
	t->calls.count = nr_calls;
	t->joins.count = nr_joins;
	t->has_return = had_return;
	return NO_TRIAL;
}

/* The first instruction from a position on that is not padding. A trap if there is none. */
static struct x86_instruction skip_padding(const struct x86_trace *t, uint32_t *position)
{
	uint32_t end = MIN(code_gaps_end(t->gaps, *position), *position + 64);
	struct x86_instruction in;

	for (; x86_decode(t->gaps->code.items + *position, end - *position, &in);
	     *position += in.length)
		if (in.effect != X86_PADDING)
			return in;
	return (struct x86_instruction){ .effect = X86_TRAP };
}

static bool may_return(const struct x86_trace *t, const struct call *call)
{
	uint32_t position = call->next.position;

	return skip_padding(t, &position).effect != X86_TRAP && !t->is_function[position] &&
	       call->callee != code_gaps_to_vaddr(t->gaps, position) &&
	       x86_callees_votes(&t->callees, call->callee) > VOTES_TO_GIVE_UP;
}

static void follow_calls(struct x86_trace *t)
{
	for (size_t i = 0; i < t->calls.count; i++) {
		struct x86_start next = t->calls.items[i].next;
		uint32_t trial;

		if (!may_return(t, &t->calls.items[i]))
			continue;
		next.trust = X86_UNPROVEN;
		trial = run_trial(t, next);
		t->calls.items[i].next_trial = trial;
	}
}

static bool pass_proof(struct x86_trace *t, uint32_t from, uint32_t to)
{
	if (from == NO_TRIAL || to == NO_TRIAL || !t->is_proven.items[from] ||
	    t->is_proven.items[to])
		return false;
	return t->is_proven.items[to] = true;
}

static void spread_proofs(struct x86_trace *t, bool believes_callees)
{
	for (bool changed = true; changed && t->work_left;) {
		changed = false;
		vec_for_each(link, &t->joins)
			changed |= pass_proof(t, link->trials[0], link->trials[1]) ||
				   pass_proof(t, link->trials[1], link->trials[0]);
		for (size_t i = t->calls.count; i--;) {
			const struct call *call = &t->calls.items[i];

			if (!t->is_proven.items[call->trial] &&
			    x86_callees_votes(&t->callees, call->callee) >= 0)
				changed |= pass_proof(t, call->next_trial, call->trial);
		}
		vec_for_each(call, &t->calls)
			if (believes_callees &&
			    x86_callees_votes(&t->callees, call->callee) >= VOTES_TO_BELIEVE)
				changed |= pass_proof(t, call->trial, call->next_trial);
		t->work_left -= MIN(t->work_left, (t->joins.count + t->calls.count) / 4);
	}
}

/* Whether nothing but the call leads to what follows it. */
static bool only_returns_to(const struct x86_trace *t, const struct call *call)
{
	uint32_t position = call->next.position;
	const struct x86_step *step;

	skip_padding(t, &position);
	step = x86_trace_step_at(t, position);
	return step && !step->is_joined;
}

static void learn_from_calls(struct x86_trace *t, enum x86_trust trust)
{
	vec_for_each(call, &t->calls) {
		if (!t->is_proven.items[call->trial])
			continue;
		if (call->next_trial == NO_TRIAL)
			x86_callees_vote(&t->callees, call->callee, VOTE_CALLER_FAILS);
		else if (!t->is_proven.items[call->next_trial])
			vec_push(&t->postponed, *call);
		else if (trust != X86_RETURNED && only_returns_to(t, call))
			x86_callees_vote(&t->callees, call->callee, VOTE_CALLER_GOES_ON);
		/* What was guessed to be code may be data, and its calls may point anywhere. */
		if (call->is_direct)
			queue_function(t, call->callee, trust == X86_KNOWN ? X86_KNOWN : X86_GUESS);
	}
}

static void drop_unproven_steps(struct x86_trace *t)
{
	size_t kept = t->first_step;

	for (size_t i = t->first_step; i < t->steps.count; i++) {
		struct x86_step step = t->steps.items[i];

		if (t->is_proven.items[step.trial])
			t->steps.items[kept++] = step;
		if (kept != i + 1)
			mark(t, &step, t->is_proven.items[step.trial] ? kept : 0);
	}
	t->steps.count = kept;
}

static bool follow_function(struct x86_trace *t, struct x86_start start)
{
	t->first_step = t->steps.count;
	t->is_proven.count = t->calls.count = t->joins.count = 0;
	t->has_return = t->needs_return = false;
	if (run_trial(t, start) == NO_TRIAL)
		return false;
	follow_calls(t);
	spread_proofs(t, start.trust == X86_RETURNED);
	if (!t->is_proven.items[0] || (t->needs_return && !t->has_return))
		memset(t->is_proven.items, false, t->is_proven.count);
	else if (t->has_return && start.position == start.function)
		x86_callees_vote(&t->callees, code_gaps_to_vaddr(t->gaps, start.position),
				 VOTE_HAS_RETURN);
	learn_from_calls(t, start.trust);
	drop_unproven_steps(t);
	return t->is_proven.items[0];
}

static void run_queue(struct x86_trace *t)
{
	for (size_t i = 0; i < t->queue.count; i++)
		follow_function(t, t->queue.items[i]);
	t->queue.count = 0;
}

/* Takes up the postponed calls from `first` on, and those that they lead to. */
static void run_postponed(struct x86_trace *t, size_t first)
{
	size_t kept = first;

	for (size_t i = first; i < t->postponed.count; i++) {
		struct call call = t->postponed.items[i];

		if (t->step_at[call.next.position])
			continue;
		if (x86_callees_votes(&t->callees, call.callee) < VOTES_TO_BELIEVE) {
			t->postponed.items[kept++] = call;
			continue;
		}
		call.next.trust = X86_RETURNED;
		follow_function(t, call.next);
		run_queue(t);
	}
	t->postponed.count = kept;
}

void x86_trace_run(struct x86_trace *t)
{
	run_queue(t);
	run_postponed(t, 0);
}

bool x86_trace_try(struct x86_trace *t, struct x86_start start)
{
	size_t nr_postponed = t->postponed.count;

	if (!follow_function(t, start))
		return false;
	run_queue(t);
	run_postponed(t, nr_postponed);
	return true;
}
