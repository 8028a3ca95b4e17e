/* Rules that are derived when a walk first comes to their code. */
#include "code/table_patch.h"
#include "code_rig.h"
#include "fixture.h"
#include "host_table.h"

#define FAR ".skip 20000,0xcc; .p2align 4,0xcc\n"
#define VAST ".skip 17 << 20,0xcc\n"
#define PROLOGUE "push %rbp; mov %rsp,%rbp\n"
/* So that most calls are made from frames. */
#define USUAL PROLOGUE ".rept 9; call *%rax; .endr; pop %rbp; ret; .p2align 4,0xcc\n"

static u32_vec derive(struct elf_file *elf, const struct code_parts *parts)
{
	scoped(code_map_free) struct code_map map;

	code_map_init(&map, elf, true);
	code_parts_derive(&map, parts);
	return code_map_to_table(&map);
}

static const char *describe(struct unwind_rule rule)
{
	if (rule.kind == UNWIND_NONE)
		return unwind_rule_is_underived(&rule) ? "underived" : "none";
	if (rule.cfa_reg == UNWIND_FP)
		return rule.cfa_off == 16 && rule.fp_off == -16 ? "framed" : "other";
	return rule.cfa_off == 8 ? "bare" : rule.cfa_off == 16 ? "pushed" : "other";
}

static const char *derived_at(struct binary *binary, const char *label)
{
	uint64_t file_off = fixture_offset(label);
	scoped(vec_free) u32_vec table =
		derive(binary->elf, &(struct code_parts){ 1, { code_part_of(file_off) } });

	return describe(host_table_find(&table, file_off));
}

#define assert_derived(label, expected) assert_string_equal(derived_at(binary, label), expected)

TEST(frame_is_known_only_between_its_prologue_and_its_epilogue)
{
	struct binary *binary = fixture_build(
		"", USUAL,
		"head: test %edi,%edi; jz early\n"
		"push %rbp; making: mov %rsp,%rbp; call *%rax; body: pop %rbp; tail: jmp *%rax\n"
		"early: nop; ret",
		"no_frame: push %rbx; push %rbp; mov %rsp,%rbp; late: call *%rax; pop %rbp; pop %rbx; ret",
		"in_case: call *%rax; pop %rbp; ret");

	assert_derived("head", "bare");
	assert_derived("making", "pushed");
	assert_derived("body", "framed");
	assert_derived("tail", "bare");
	assert_derived("early", "bare");
	assert_derived("late", "none");
	assert_derived("in_case", "none");
}

TEST(frame_reaches_the_cases_of_a_switch_but_not_the_function_after_a_call)
{
	struct binary *binary = fixture_build(
		"", USUAL,
		PROLOGUE "push %rbx; jmp *%rax; in_case: call *%rax; pop %rbx; pop %rbp; ret",
		PROLOGUE "dying: call *%rax", "thunk: inc %edi; jmp *%rax", PROLOGUE "call *%rax",
		"frameless: push %rbx; call *%rax; again: call *%rax; pop %rbx; ret",
		PROLOGUE "leaving: mov (%rbp),%rbp; left: add $16,%rsp; jmp *%rax");

	assert_derived("in_case", "framed");
	assert_derived("dying", "framed");
	assert_derived("thunk", "none");
	assert_derived("frameless", "none");
	assert_derived("again", "none");
	assert_derived("leaving", "framed");
	assert_derived("left", "none");
}

TEST(frame_may_follow_a_return_address_that_is_put_back_but_not_a_saved_register)
{
	struct binary *binary = fixture_build(
		"", USUAL,
		"pop %rax; moved: push %rbx; push %rsi; push %rax\n" PROLOGUE
		"callback: call *%rdx; leave; pop %rcx; add $16,%rsp; push %rcx; ret",
		PROLOGUE "call *%rdx; pop %rax; pop %rbp; ret",
		"push %rax\n" PROLOGUE "saving: call *%rdx; pop %rbp; pop %rax; ret",
		"pop %rcx; push %rax\n" PROLOGUE "other_pop: call *%rdx; pop %rbp; pop %rax; ret",
		"pop %rbx; push %rbx\n" PROLOGUE "other_reg: call *%rdx; pop %rbp; pop %rbx; ret");

	assert_derived("other_pop", "none");
	assert_derived("other_reg", "none");
	assert_derived("moved", "none");
	assert_derived("callback", "framed");
	assert_derived("saving", "none");
}

static struct cursor bytes_of(const u32_vec *table)
{
	return cursor_new(table->items, table->count * sizeof(*table->items));
}

static void send_table(const u32_vec *table)
{
	scoped(worker_close_fds) struct worker_fds fds = WORKER_NO_FDS;

	fds.fd[0] = blob_from(table->items, bytes_of(table).size);
	code_files_on_reply(rig.files, &rig.request, &(struct load_reply){ LOADED_TABLE }, &fds);
	rig_finish(TROUBLE_NONE, (struct findings){ 0 });
}

static const char *stored_at(const char *label)
{
	return describe(stored_table_find_rule(rig_file_of(1)->table, fixture_offset(label)));
}

static enum stop stop_at(const char *label)
{
	return code_files_on_stop(rig.files, (struct frame){ ID(1), fixture_offset(label) },
				  STOP_NO_RULE);
}

static bool is_asked_for(void)
{
	unsigned int nr_requests = rig.nr_requests;

	rig_pass_time(NS_PER_MS);
	return rig.nr_requests > nr_requests && code_files_prepare(rig.files, &rig.request);
}

TEST(vast_file_gets_the_rules_of_the_parts_that_are_sampled)
{
	struct binary *binary = fixture_build(
		"",
		FAR USUAL WITH_CFI(
			"given",
			"push %rbp; .cfi_def_cfa_offset 16; mov %rsp,%rbp; in_given: call *%rax; ud2"),
		PROLOGUE "first: call *%rax; int3",
		FAR FAR USUAL PROLOGUE "second: call *%rax; int3", VAST);
	scoped(code_files_free_p) struct code_files *files = rig_set_up();
	scoped(vec_free) u32_vec whole = binary_unwind_table(binary), part = { 0 };

	rig_sample(1);
	send_table(&whole);
	assert_string_equal(stored_at("first"), "underived");
	assert_int_equal(stop_at("first"), STOP_TABLE_PENDING);
	assert_true(is_asked_for() && rig.request.task == LOAD_PARTS);
	assert_int_equal(stop_at("first"), STOP_TABLE_PENDING);
	assert_true(code_files_are_loading_from(files, rig.state.drain));
	part = derive(binary->elf, &rig.request.parts);
	send_table(&part);
	assert_false(is_asked_for());
	assert_string_equal(stored_at("first"), "framed");
	assert_string_equal(stored_at("in_given"), "pushed");
	assert_string_equal(stored_at("second"), "underived");
	assert_int_equal(code_files_use(files).table_bytes, rig_file_of(1)->table->size);

	assert_int_equal(stop_at("second"), STOP_TABLE_PENDING);
	assert_true(is_asked_for());
	rig_fail_with(TROUBLE_CRASHED);
	assert_int_equal(stop_at("second"), STOP_NO_RULE);
	assert_false(is_asked_for());
	rig_pass_time(NS_PER_S);
	assert_int_equal(stop_at("second"), STOP_TABLE_PENDING);
}
