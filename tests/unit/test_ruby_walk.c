/* A Ruby 3.4 in place of the made-up process's first Python. */
#include "made_up_process.h"
#include "runtime/ruby_versions.h"
#include "unit.h"

#define PROCESS scoped(made_up_free_p) struct made_up_process *p = new_ruby()
#define RUBY (p->pythons[FILE_PYTHON].file.ruby)
#define OBJECT(...) new_object(p, (const uint64_t[OBJECT_WORDS]){ __VA_ARGS__ })
#define WORD(nth) ((nth) * sizeof(uint64_t))

#define OBJECT_WORDS 32
#define STACK_WORDS 256
#define CONTEXT_FRAME WORD(2)
#define METHOD_ID 1
#define RUBY_FRAME_BLOCK 0x22220001
#define NOT_MAPPED 0x1000

static uint64_t new_object(struct made_up_process *p, const uint64_t words[OBJECT_WORDS])
{
	uint64_t object = made_up_alloc(p, WORD(OBJECT_WORDS));

	for (size_t i = 0; i < OBJECT_WORDS; i++)
		made_up_put(p, object + WORD(i), words[i]);
	return object;
}

static uint64_t new_string(struct made_up_process *p, const char *text)
{
	uint64_t bytes[OBJECT_WORDS] = { 0 };

	memcpy(bytes, text, strlen(text) + 1);
	return OBJECT(RUBY_STRING | RUBY_STRING_IS_APART, [RUBY_LENGTH] = strlen(text),
		      [RUBY_STRING_BYTES] = new_object(p, bytes));
}

/* Its other items are 0. */
static uint64_t new_array(struct made_up_process *p, size_t index, uint64_t item)
{
	uint64_t items = OBJECT(0);

	made_up_put(p, items + WORD(index), item);
	return OBJECT(RUBY_ARRAY, [RUBY_LENGTH] = index + 1, [RUBY_ARRAY_ITEMS] = items);
}

/* It stands in vm_exec(), and has no frames yet. */
static struct made_up_process *new_ruby(void)
{
	struct made_up_process *p = made_up_new(12);
	uint64_t stack = made_up_alloc(p, WORD(STACK_WORDS));

	made_up_call(p, FILE_PYTHON, AT_LOOP);
	p->settings.thread_pointer =
		OBJECT(OBJECT(stack, STACK_WORDS, stack + WORD(STACK_WORDS), p->sp));
	p->pythons[FILE_PYTHON].file.kind = INTERPRETER_RUBY;
	RUBY = (struct ruby_file){ .layout = *ruby_layout_of(304),
				   .thread_locals = { { .model = THREAD_LOCAL_FIXED }, 1 },
				   .exec_off = AT_LOOP - 0x10,
				   .exec_size = 0x20 };
	return p;
}

static void push_frame(struct made_up_process *p, uint64_t flags, uint64_t instructions,
		       uint64_t method)
{
	uint64_t context = made_up_get(p, p->settings.thread_pointer);
	uint64_t frame = made_up_get(p, context + CONTEXT_FRAME) - RUBY.layout.frame_bytes;

	made_up_put(p, frame + WORD(2), instructions);
	made_up_put(p, frame + WORD(4), OBJECT(method, 0, flags | RUBY_FRAME_IS_LOCAL) + WORD(2));
	made_up_put(p, context + CONTEXT_FRAME, frame);
}

/* From C. */
static void call_ruby(struct made_up_process *p, uint64_t kind, const char *label)
{
	uint64_t body = OBJECT(0), location = body + RUBY.layout.body_location;

	made_up_put(p, location, new_string(p, "/a/b.rb"));
	made_up_put(p, location + WORD(2), new_string(p, label));
	push_frame(p, kind | RUBY_FRAME_FINISHES, OBJECT(RUBY_INSTRUCTIONS, [RUBY_BODY] = body), 0);
}

/* A method calls Array#each, which is in C, and that a block. Returns the string "each". */
static uint64_t call_block_through_c(struct made_up_process *p)
{
	uint64_t name = new_string(p, "each"), owner = OBJECT(RUBY_CLASS);
	uint64_t load_bias = made_up_address(FILE_PYTHON, AT_START) - AT_START;

	RUBY.names_vaddr = OBJECT(new_array(p, 0, new_array(p, 2UL * METHOD_ID, name))) - load_bias;
	made_up_put(p, owner + RUBY.layout.class_name, new_string(p, "Array"));
	call_ruby(p, RUBY_FRAME_METHOD, "total");
	push_frame(p, RUBY_FRAME_C_METHOD | RUBY_FRAME_IS_C, 0,
		   OBJECT(RUBY_METHOD_ENTRY, [RUBY_METHOD_NAME] = METHOD_ID,
			  [RUBY_METHOD_OWNER] = owner));
	made_up_call(p, FILE_PYTHON, AT_HELPER);
	made_up_call(p, FILE_PYTHON, AT_LOOP);
	call_ruby(p, RUBY_FRAME_BLOCK, "block in total");
	return name;
}

static const char *spell(struct made_up_process *p)
{
	assert_int_equal(made_up_walk(p), 0);
	assert_int_equal(p->walk.stop, STOP_WHOLE);
	return made_up_spell(p);
}

TEST(ruby_c_method_whose_name_cannot_be_read_keeps_its_frame)
{
	PROCESS;
	uint64_t bytes_at = call_block_through_c(p) + WORD(RUBY_STRING_BYTES);
	uint64_t bytes = made_up_get(p, bytes_at);

	made_up_put(p, bytes_at, NOT_MAPPED);
	assert_string_equal(spell(p), ".totalArray#[unknown]block in total");
	made_up_put(p, bytes_at, bytes);
	assert_string_equal(spell(p), ".totalArray#eachblock in total");
}

TEST(ruby_c_method_keeps_its_frame_without_the_table_of_names)
{
	PROCESS;

	call_block_through_c(p);
	RUBY.names_vaddr = 0;
	assert_string_equal(spell(p), ".totalArray#[unknown]block in total");
}
