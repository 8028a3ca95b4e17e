#include "made_up_php.h"

#include "runtime/php_versions.h"
#include "unwind/code_map.h"

#define API_8_2 20220829
#define OBJECT_BYTES 320
#define LINE 7

#define FIELD(name) offsetof(struct php_frame, name)

static const struct php_file *file_of(const struct made_up_process *p)
{
	return &p->pythons[FILE_PYTHON].file.php;
}

static uint64_t load_bias(void)
{
	return made_up_address(FILE_PYTHON, AT_START) - AT_START;
}

static uint64_t place_of_current(const struct made_up_process *p)
{
	return load_bias() + file_of(p)->globals_vaddr + file_of(p)->layout.globals_frame;
}

struct made_up_process *made_up_php_new(void)
{
	struct made_up_process *p = made_up_new(12);
	struct interpreter *file = &p->pythons[FILE_PYTHON].file;

	/* Python's objects would only be in the fuzzer's way. */
	memset(p->memory, 0, p->heap - MEMORY_START);
	p->has_runtimes = true;
	file->kind = INTERPRETER_PHP;
	file->php = (struct php_file){ *php_layout_of(API_8_2), RULE_AT_ENTRY,
				       made_up_alloc(p, 1024) - load_bias(),
				       made_up_address(FILE_PYTHON, AT_LOOP) - load_bias() };
	file->php.jit_rule.cfa_off = FRAME_BYTES;
	return p;
}

void made_up_php_make_thread_safe(struct made_up_process *p)
{
	const uint64_t word = sizeof(uint64_t), id = 3;
	struct php_file *file = &p->pythons[FILE_PYTHON].file.php;
	uint64_t globals = load_bias() + file->globals_vaddr, exported = made_up_alloc(p, 2 * word);
	uint64_t block = made_up_alloc(p, word), parts = made_up_alloc(p, id * word);
	uint64_t variables = made_up_alloc(p, 3 * word);

	made_up_put(p, exported, globals - block);
	made_up_put(p, exported + word, id);
	made_up_put(p, block, parts);
	made_up_put(p, parts + (id - 1) * word, globals);
	made_up_put(p, variables + word, variables); /* another pointer comes first */
	made_up_put(p, variables + 2 * word, block);
	p->settings.thread_pointer = variables;
	file->globals_vaddr = exported - load_bias();
	file->globals_id_vaddr = file->globals_vaddr + word;
	file->thread_locals = (struct thread_local_block){ { .model = THREAD_LOCAL_FIXED }, 3 };
}

uint64_t made_up_php_frame(const struct made_up_process *p)
{
	return made_up_get(p, place_of_current(p));
}

static uint64_t copy(struct made_up_process *p, size_t head, const char *bytes, size_t size)
{
	uint64_t address = made_up_alloc(p, head + size + sizeof(address));

	memcpy(&p->memory[address + head - MEMORY_START], bytes, size);
	return address;
}

static uint64_t new_string(struct made_up_process *p, const char *text)
{
	uint64_t string = text ? copy(p, PHP_STRING_DATA, text, strlen(text)) : 0;

	if (text)
		made_up_put(p, string + PHP_STRING_LENGTH, strlen(text));
	return string;
}

static void link_frame(struct made_up_process *p, uint64_t frame)
{
	made_up_put(p, frame + FIELD(caller), made_up_php_frame(p));
	made_up_put(p, place_of_current(p), frame);
}

uint64_t made_up_php_push(struct made_up_process *p, enum php_function_type type, const char *class,
			  const char *name)
{
	const struct php_layout *at = &file_of(p)->layout;
	uint64_t function = made_up_alloc(p, OBJECT_BYTES), op = made_up_alloc(p, PHP_OP_BYTES);
	uint64_t frame = made_up_alloc(p, sizeof(struct php_frame));

	made_up_put(p, function, type);
	made_up_put(p, function + offsetof(struct php_function, name), new_string(p, name));
	if (class) {
		uint64_t scope = made_up_alloc(p, 2 * sizeof(scope));

		made_up_put(p, scope + PHP_CLASS_NAME, new_string(p, class));
		made_up_put(p, function + offsetof(struct php_function, scope), scope);
	}
	made_up_put(p, function + at->function_file, new_string(p, "/a/b.php"));
	made_up_put(p, function + at->function_nr_ops, 1);
	made_up_put(p, function + at->function_ops, op);
	made_up_put(p, op + PHP_OP_LINE, LINE);
	made_up_put(p, frame + FIELD(op), op);
	made_up_put(p, frame + FIELD(function), function);
	link_frame(p, frame);
	return frame;
}

static uint64_t push_letter(struct made_up_process *p, char letter, uint32_t flags)
{
	uint64_t frame = made_up_php_push(p, PHP_USER_FUNCTION, NULL, (char[]){ letter, 0 });

	made_up_put(p, frame + FIELD(call_flags), flags);
	return frame;
}

void made_up_php_link(struct made_up_process *p, const char *names)
{
	for (const char *name = names; *name; name++)
		push_letter(p, *name, name == names ? PHP_CALL_TOP : 0);
}

void made_up_php_enter(struct made_up_process *p)
{
	made_up_call(p, FILE_PYTHON, AT_HELPER);
	made_up_call(p, FILE_PYTHON, AT_LOOP);
}

void made_up_php_call(struct made_up_process *p, const char *names)
{
	made_up_php_link(p, names);
	made_up_php_enter(p);
}

uint64_t made_up_php_resume(struct made_up_process *p, const char *names)
{
	const struct php_layout *at = &file_of(p)->layout;
	uint64_t generator = made_up_alloc(p, OBJECT_BYTES), outside, frame;

	if (names[1]) {
		made_up_put(p, generator + at->generator_placeholder + FIELD(object), generator);
		link_frame(p, generator + at->generator_placeholder);
	}
	for (outside = made_up_php_frame(p);; names++) {
		made_up_put(p, place_of_current(p), outside);
		frame = push_letter(p, *names, PHP_CALL_TOP | PHP_CALL_GENERATOR);
		made_up_put(p, frame + FIELD(result), generator);
		made_up_put(p, generator + at->generator_frame, frame);
		if (!names[1])
			break;
		made_up_put(p, generator + at->generator_delegate, made_up_alloc(p, OBJECT_BYTES));
		generator = made_up_get(p, generator + at->generator_delegate);
	}
	made_up_php_enter(p);
	return generator;
}

void made_up_php_jump(struct made_up_process *p, const char *code, size_t size)
{
	p->pc = copy(p, 0, code, size);
	p->r14 = made_up_php_frame(p);
}
