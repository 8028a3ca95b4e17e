/*
 * A frame pointer is no help in code without rules: it is as likely to belong to an outer
 * function, and would skip callers in silence. So follow the instructions from each
 * function's start instead, and keep track of the height of the stack.
 *
 * This file finds the starts, and x86_trace.c follows them. Code that no known start leads to
 * (in a stripped file, a function that is only called through a pointer; a case of a switch)
 * is tried on a guess, and must prove its height.
 */
#include "unwind/x86_flow.h"

#include "base/text.h"
#include "unwind/x86_trace.h"

struct flow {
	struct code_map *map;
	struct code_gaps gaps;
	struct x86_trace *trace;
	VEC(struct code_range) bodies; /* of the functions whose symbols have a size, by position */
};

/* The body that holds this position. Empty if none does. */
static struct code_range body_at(const struct flow *f, uint32_t position)
{
	size_t before = count_at_most(f->bodies.items, f->bodies.count, start, position);

	return before && position < f->bodies.items[before - 1].end ? f->bodies.items[before - 1]
								    : (struct code_range){ 0, 0 };
}

/* A function that could not be followed from its start may have any frame further in. */
static bool is_in_lost_function(const struct flow *f, uint32_t position)
{
	struct code_range body = body_at(f, position);

	return body.end && !x86_trace_step_at(f->trace, body.start);
}

/* Tries each stretch of code that follows the end of another and has not been reached. */
static void sweep(struct flow *f, uint32_t from, uint32_t end, enum x86_trust trust)
{
	const uint8_t *code = f->gaps.code.items;
	struct x86_start next_case = { .stack = X86_STACK_AT_ENTRY };
	uint64_t framed_until = 0; /* a guess could mistake such a function's case for a new one */
	bool may_begin = true;

	while (from < end) {
		const struct x86_step *step = x86_trace_step_at(f->trace, from);
		struct x86_start guess = { from, from, X86_STACK_AT_ENTRY, trust };
		struct x86_instruction in = { .effect = X86_OTHER, .length = 1 };

		if (step) {
			if (step->is_switch && !step->stack.is_root &&
			    !x86_stack_is_empty(&step->stack))
				next_case = (struct x86_start){ 0, step->function, step->stack,
								X86_UNPROVEN };
			if (step->stack.has_frame && from >= framed_until)
				framed_until = body_at(f, from).end;
			from = step->position + step->length;
			may_begin = true;
			continue;
		}
		x86_decode(code + from, end - from, &in);
		if (may_begin && in.effect != X86_PADDING && in.effect != X86_TRAP && code[from] &&
		    !is_in_lost_function(f, from)) {
			next_case.position = from;
			may_begin = false;
			if ((from >= framed_until && x86_trace_try(f->trace, guess)) ||
			    (!x86_stack_is_empty(&next_case.stack) &&
			     x86_trace_try(f->trace, next_case)))
				continue;
		}
		may_begin |= in.effect >= X86_JUMP;
		from += in.length;
	}
}

/* A PLT's first stub is entered from the others, which have pushed a word, so it goes last. */
static void follow_stubs(struct flow *f, const struct elf_section *section)
{
	uint32_t first, end;

	if (!code_gaps_to_position(&f->gaps, section->vaddr, &first))
		return;
	end = first + MIN(section->size, code_gaps_end(&f->gaps, first) - first);
	if (strcmp(section->name, ".plt") == 0 && end - first > 16)
		sweep(f, first + 16, end, X86_STUB);
	sweep(f, first, end, X86_STUB);
}

static void queue_array(struct flow *f, const char *name)
{
	const struct elf_section *section = elf_find_section(f->map->elf, name);
	scoped(vec_free) byte_vec bytes = { 0 };

	if (!section || elf_read(f->map->elf, section->file_off, section->size, &bytes))
		return;
	for (struct cursor c = cursor_over(&bytes); cursor_left(&c);)
		x86_trace_queue_function(f->trace, cursor_u64(&c));
}

/* The system call, and a test of its result, before the child clears rbp. libc gives it no rule. */
static void queue_clones(struct flow *f)
{
	struct x86_start start = { .stack = X86_STACK_AT_ENTRY, .trust = X86_KNOWN };
	const uint8_t *code = f->gaps.code.items, *at = code, *end = code + f->gaps.code.count;

	start.stack.after_clone = true;
	for (; (at = memmem(at, end - at, "\x0f\x05", 2)); at += 2) {
		bool is_glibc = end - at >= 10 && memcmp(at + 2, "\x48\x85\xc0\x7c", 4) == 0 &&
				memcmp(at + 7, "\x74\x01\xc3", 3) == 0;
		bool is_musl = end - at >= 8 && memcmp(at + 2, "\x85\xc0\x75", 3) == 0 &&
			       memcmp(at + 6, "\x31\xed", 2) == 0;

		start.position = start.function = at - code;
		if (is_glibc || is_musl)
			x86_trace_queue(f->trace, start);
	}
}

static void queue_known_code(struct flow *f, const struct symbols *symbols)
{
	struct x86_start root = { .stack = X86_STACK_AT_ENTRY, .trust = X86_KNOWN };
	struct elf_file *elf = f->map->elf;
	uint32_t position;

	/* A library's entry may be any function. It then returns, which undoes this trial. */
	root.stack.is_root = true;
	if (elf->entry && code_gaps_to_position(&f->gaps, elf->entry, &position)) {
		root.position = root.function = position;
		x86_trace_queue(f->trace, root);
	}
	queue_clones(f);
	vec_for_each(symbol, &symbols->list) {
		if (!code_gaps_to_position(&f->gaps, symbol->vaddr, &position) ||
		    !symbols_is_start(symbols, symbol))
			continue;
		x86_trace_queue_function(f->trace, symbol->vaddr);
		if (symbol->is_sized)
			vec_push(&f->bodies,
				 { position,
				   position + MIN(symbol->size,
						  code_gaps_end(&f->gaps, position) - position) });
	}
	vec_sort(&f->bodies, code_range_compare);
	x86_trace_queue_function(f->trace, elf_dynamic(elf, DT_INIT));
	x86_trace_queue_function(f->trace, elf_dynamic(elf, DT_FINI));
	queue_array(f, ".init_array");
	queue_array(f, ".fini_array");
}

static void add_sigreturns(struct flow *f)
{
	static const char sigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	const size_t length = sizeof(sigreturn) - 1;
	const uint8_t *code = f->gaps.code.items, *at = code, *end = code + f->gaps.code.count;

	for (; (at = memmem(at, end - at, sigreturn, length)); at += length) {
		/* A return address is looked up a byte early, where libc puts a nop. */
		size_t early = at > code && at[-1] == 0x90;
		uint64_t vaddr = code_gaps_to_vaddr(&f->gaps, at - code);

		if (code_map_begin_piece(f->map, vaddr - early, length + early, vaddr))
			code_map_add_row(f->map, vaddr - early, &RULE_AT_SIGRETURN);
	}
	code_map_settle(f->map);
}

/* Adds the steps of one function that follow each other from `start`. Returns where they end. */
static uint32_t add_piece(struct flow *f, uint32_t start)
{
	uint32_t function = x86_trace_step_at(f->trace, start)->function, end = start;
	uint64_t vaddr = code_gaps_to_vaddr(&f->gaps, start);
	const struct x86_step *step;

	while ((step = x86_trace_step_at(f->trace, end)) && step->function == function)
		end += step->length;
	if (!code_map_begin_piece(f->map, vaddr, end - start,
				  code_gaps_to_vaddr(&f->gaps, function)))
		return end;
	for (uint32_t at = start; at < end; at += step->length) {
		struct unwind_rule rule;

		step = x86_trace_step_at(f->trace, at);
		rule = x86_stack_to_rule(&step->stack);
		code_map_add_row(f->map, vaddr + (at - start), &rule);
	}
	return end;
}

void x86_flow_add_within(struct code_map *map, const struct symbols *symbols,
			 struct code_range range)
{
	struct flow f = { .map = map };

	if (map->elf->word_size == 8)
		f.gaps = code_gaps_read(map, symbols, range);
	if (f.gaps.unread_from)
		code_map_leave_underived(map, f.gaps.unread_from);
	if (!f.gaps.code.count)
		return;
	f.trace = x86_trace_new(&f.gaps);

	add_sigreturns(&f);
	vec_for_each(section, &map->elf->sections)
		if (text_after(section->name, ".plt") || strcmp(section->name, ".iplt") == 0)
			follow_stubs(&f, section);
	queue_known_code(&f, symbols);
	x86_trace_run(f.trace);
	/* A function may become believable by a subroutine that lies after it. */
	for (int pass = 0; !pass || (pass == 1 && x86_trace_doubted_subroutine(f.trace)); pass++)
		vec_for_each(gap, &f.gaps.list)
			sweep(&f, gap->position, gap->position + gap->size, X86_GUESS);
	x86_trace_run(f.trace);

	for (uint32_t at = 0; at < f.gaps.code.count;)
		at = x86_trace_step_at(f.trace, at) ? add_piece(&f, at) : at + 1;
	code_map_settle(map);
	x86_trace_free(f.trace);
	vec_free(&f.bodies);
	code_gaps_free(&f.gaps);
}

void x86_flow_add(struct code_map *map, const struct symbols *symbols)
{
	x86_flow_add_within(map, symbols, ALL_CODE);
}
