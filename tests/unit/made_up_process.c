#include "made_up_process.h"

#include "base/clock.h"
#include "base/text_append.h"
#include "runtime/python_versions.h"
#include "unwind/code_map.h"

#define HEAP_BYTES (MEMORY_BYTES / 2)
#define THREAD_POINTER 0x7e0000001000
#define FILE_SPAN 0x100000
#define SECOND_SEGMENT_OFF 0x1000
#define SECOND_SEGMENT_VADDR 0x8000
#define OBJECT_BYTES 256
#define LARGE_OBJECT_BYTES 8192

static uint64_t load_bias(enum made_up_file file)
{
	return (file + 1ULL) * FILE_SPAN;
}

uint64_t made_up_address(enum made_up_file file, enum made_up_code code)
{
	return load_bias(file) + code +
	       (code >= SECOND_SEGMENT_OFF ? SECOND_SEGMENT_VADDR - SECOND_SEGMENT_OFF : 0);
}

uint64_t made_up_alloc(struct made_up_process *p, size_t size)
{
	p->heap += ROUND_UP(size, 16);
	if (p->heap > MEMORY_START + HEAP_BYTES)
		abort();
	return p->heap - ROUND_UP(size, 16);
}

static void put_bytes(struct made_up_process *p, uint64_t address, const void *bytes, size_t size)
{
	memcpy(&p->memory[address - MEMORY_START], bytes, size);
}

void made_up_put(struct made_up_process *p, uint64_t address, uint64_t word)
{
	put_bytes(p, address, &word, sizeof(word));
}

uint64_t made_up_get(const struct made_up_process *p, uint64_t address)
{
	uint64_t word;

	memcpy(&word, &p->memory[address - MEMORY_START], sizeof(word));
	return word;
}

/* An ASCII str, or with PYTHON_BYTES_DATA a bytes. */
static uint64_t new_text(struct made_up_process *p, const char *text, size_t size, size_t data)
{
	uint64_t object = made_up_alloc(p, data + size);

	made_up_put(p, object + PYTHON_OBJECT_SIZE, size);
	if (data > PYTHON_STR_STATE)
		made_up_put(p, object + PYTHON_STR_STATE,
			    PYTHON_STR_COMPACT | PYTHON_STR_ASCII | 1 << 2);
	put_bytes(p, object + data, text, size);
	return object;
}

/* Points the thread at the innermost frame, directly or through the innermost cframe. */
static void link_thread(struct made_up_process *p, const struct made_up_python *py)
{
	const struct python_layout *at = &py->file.python.layout;

	made_up_put(p, py->thread + at->thread_frame, at->cframe_previous ? py->cframe : py->frame);
	if (at->cframe_previous)
		made_up_put(p, py->cframe + at->cframe_frame, py->frame);
}

uint64_t made_up_add_thread(struct made_up_process *p, enum made_up_file file, uint64_t pthread)
{
	const struct made_up_python *py = &p->pythons[file];
	const struct python_layout *at = &py->file.python.layout;
	uint64_t thread = made_up_alloc(p, OBJECT_BYTES),
		 list = py->interpreter + at->interpreter_threads;

	made_up_put(p, thread + at->thread_id, pthread);
	made_up_put(p, thread + at->thread_next, made_up_get(p, list));
	made_up_put(p, list, thread);
	return thread;
}

void made_up_add_interpreter(struct made_up_process *p, enum made_up_file file)
{
	struct made_up_python *py = &p->pythons[file];
	const struct python_layout *at = &py->file.python.layout;
	uint64_t list = load_bias(file) + py->file.python.runtime_vaddr + at->runtime_interpreters;

	py->interpreter = made_up_alloc(p, LARGE_OBJECT_BYTES);
	made_up_put(p, py->interpreter + at->interpreter_next, made_up_get(p, list));
	made_up_put(p, list, py->interpreter);
	py->thread = made_up_add_thread(p, file, THREAD_POINTER);
	py->cframe = made_up_alloc(p, OBJECT_BYTES);
	py->frame = 0;
	if (at->thread_base_frame) {
		py->frame = made_up_alloc(p, FRAME_BYTES);
		put_bytes(p, py->frame + at->frame_entry, &(uint8_t){ PYTHON_OWNED_BY_C }, 1);
		made_up_put(p, py->thread + at->thread_base_frame, py->frame);
	}
	link_thread(p, py);
}

static void add_python(struct made_up_process *p, enum made_up_file file, unsigned int minor)
{
	struct made_up_python *py = &p->pythons[file];
	uint64_t name = made_up_alloc(p, sizeof("code"));

	py->file = (struct interpreter){
		.kind = INTERPRETER_PYTHON,
		.segments = { { { 0, SECOND_SEGMENT_OFF }, 0 },
			      { { SECOND_SEGMENT_OFF, 0x1000 }, SECOND_SEGMENT_VADDR } },
		.loop = { { AT_LOOP - 0x10, 0x20 } },
		.python = { *python_layout_of(minor, false),
			    made_up_alloc(p, 1024) - load_bias(file) },
	};
	put_bytes(p, name, "code", sizeof("code"));
	py->code_type = made_up_alloc(p, OBJECT_BYTES);
	made_up_put(p, py->code_type + PYTHON_TYPE_NAME, name);
	made_up_add_interpreter(p, file);
}

struct made_up_process *made_up_new(unsigned int minor)
{
	struct made_up_process *p = mem_zalloc(sizeof(*p));

	p->heap = MEMORY_START;
	p->sp = MEMORY_START + MEMORY_BYTES - FRAME_BYTES;
	p->pc = made_up_address(FILE_C, AT_START);
	p->settings.thread_pointer = THREAD_POINTER;
	p->settings.budget_ns = 3600 * NS_PER_S;
	add_python(p, FILE_PYTHON, minor);
	add_python(p, FILE_OTHER_PYTHON, minor);
	return p;
}

void made_up_free(struct made_up_process *p)
{
	vec_for_each(function, &p->functions)
		vec_free(&function->record);
	vec_free(&p->functions);
	free(p->settings.cache);
	free(p);
}

static void enter(struct made_up_process *p, uint64_t pc, size_t bytes)
{
	made_up_put(p, p->sp - sizeof(pc), p->pc);
	p->sp -= bytes;
	p->pc = pc;
}

void made_up_call(struct made_up_process *p, enum made_up_file file, enum made_up_code code)
{
	enter(p, made_up_address(file, code), FRAME_BYTES);
}

void made_up_call_generated(struct made_up_process *p, const char *code, size_t size,
			    size_t frame_bytes)
{
	uint64_t pc = made_up_alloc(p, size + 16);

	put_bytes(p, pc, code, size);
	enter(p, pc, sizeof(pc) + frame_bytes);
}

static void push_frame(struct made_up_process *p, struct made_up_python *py, uint64_t frame)
{
	made_up_put(p, frame + py->file.python.layout.frame_previous, py->frame);
	py->frame = frame;
}

static void push_function(struct made_up_process *p, struct made_up_python *py, const char *name)
{
	const struct python_layout *at = &py->file.python.layout;
	uint64_t code = made_up_alloc(p, OBJECT_BYTES), frame = made_up_alloc(p, FRAME_BYTES);

	made_up_put(p, code + PYTHON_OBJECT_TYPE, py->code_type);
	made_up_put(p, code + at->code_first_line, 7);
	made_up_put(p, code + at->code_name, new_text(p, name, 1, at->ascii_data));
	made_up_put(p, code + at->code_file, new_text(p, "/a/b.py", 7, at->ascii_data));
	made_up_put(p, code + at->code_lines, new_text(p, "\xd8\x02", 2, PYTHON_BYTES_DATA));
	made_up_put(p, frame + at->frame_code, code);
	made_up_put(p, frame + at->frame_position,
		    4 + (at->code_instructions ? code + at->code_instructions : 0));
	push_frame(p, py, frame);
}

void made_up_call_python(struct made_up_process *p, enum made_up_file file, const char *names)
{
	struct made_up_python *py = &p->pythons[file];
	const struct python_layout *at = &py->file.python.layout;

	for (const char *name = names; *name; name++) {
		bool enters_loop = name == names || at->style == PYTHON_ONE_FRAME_A_CALL;

		if (enters_loop) {
			made_up_call(p, file, AT_HELPER);
			made_up_call(p, file, AT_LOOP);
		}
		if (enters_loop && at->cframe_previous) {
			made_up_put(p, p->sp + at->cframe_previous, py->cframe);
			py->cframe = p->sp;
		}
		if (enters_loop && at->style == PYTHON_ENTRY_FRAME) {
			push_frame(p, py, p->sp + 32);
			put_bytes(p, py->frame + at->frame_entry, &(uint8_t){ PYTHON_OWNED_BY_C },
				  1);
		}
		push_function(p, py, name);
		if (at->style == PYTHON_FLAGGED_ENTRY)
			put_bytes(p, py->frame + at->frame_entry, &enters_loop, 1);
		link_thread(p, py);
	}
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	uint64_t file = pc / FILE_SPAN - 1, offset = pc % FILE_SPAN, function;

	if (pc - MEMORY_START < HEAP_BYTES) {
		*ret = (struct found_code){ { CODE_ID_GENERATED, pc }, .is_generated = true };
		return STOP_NOT_YET;
	}
	if (file >= NR_FILES)
		return STOP_BAD_ADDRESS;
	if (offset >= SECOND_SEGMENT_VADDR)
		offset -= SECOND_SEGMENT_VADDR - SECOND_SEGMENT_OFF;
	function = ROUND_UP(offset, 0x100);
	ret->frame = (struct frame){ CODE_ID_OF(file), offset };
	ret->has_interpreter = file != FILE_C;
	ret->stop = function == AT_NO_TABLE ? STOP_NO_TABLE : STOP_NOT_YET;
	ret->rule = function == AT_SIGRETURN ? RULE_AT_SIGRETURN : RULE_AT_ENTRY;
	if (function == AT_START)
		ret->rule.kind = UNWIND_END;
	else if (function != AT_SIGRETURN)
		ret->rule.cfa_off = FRAME_BYTES;
	return STOP_NOT_YET;
}

static bool calls_generated_code(void *source, struct frame frame)
{
	return !((struct made_up_process *)source)->refuses_guesses;
}

static const struct interpreter *find_interpreter(void *source, uint64_t code_id)
{
	return &((struct made_up_process *)source)->pythons[code_id - CODE_ID_OF(0)].file;
}

const byte_vec *made_up_find_function(const struct made_up_process *p, uint64_t code_id)
{
	vec_for_each(function, &p->functions)
		if (function->code_id == code_id)
			return &function->record;
	return NULL;
}

static bool has_function(void *source, uint64_t code_id)
{
	return made_up_find_function(source, code_id);
}

static int add_function(void *source, const struct code_record *record, size_t size)
{
	struct made_up_process *p = source;

	if (p->refuses_functions)
		return -1;
	vec_push(&p->functions, { record->code_id });
	vec_append(&vec_last(&p->functions)->record, record, size);
	return 0;
}

u64_vec made_up_used_words(const struct made_up_process *p)
{
	u64_vec used = { 0 };

	for (uint64_t at = MEMORY_START; at < MEMORY_START + MEMORY_BYTES; at += sizeof(at)) {
		if (at == p->heap)
			at = p->sp;
		if (made_up_get(p, at))
			vec_push(&used, at);
	}
	return used;
}

void made_up_damage(struct made_up_process *p, struct cursor input)
{
	scoped(vec_free) u64_vec used = made_up_used_words(p);

	while (used.count && cursor_left(&input)) {
		uint8_t how = cursor_u8(&input);
		uint64_t to = used.items[cursor_u8(&input) % used.count] + how % 16 * sizeof(to);
		uint64_t value =
			how & 0x80 ? cursor_uint(&input, (how >> 4 & 7) + 1)
				   : made_up_get(p, used.items[cursor_u8(&input) % used.count]);

		if (to < MEMORY_START + MEMORY_BYTES)
			made_up_put(p, to, value);
	}
}

int made_up_walk(struct made_up_process *p)
{
	static const struct stack_source_ops ops = { unwind_read,	   find_code,
						     calls_generated_code, find_interpreter,
						     has_function,	   add_function };

	p->nr_reads = 0;
	p->walk.unwind = (struct unwind_state){ .pc = p->pc,
						.regs = { [UNWIND_SP] = p->sp,
							  [UNWIND_FP] = p->fp,
							  [UNWIND_R8 + 1] = p->r9,
							  [UNWIND_R8 + 2] = p->r10,
							  [UNWIND_R14] = p->r14 } };
	unwind_begin(&p->walk.unwind);
	walk_reset(&p->walk, 1);
	if (p->has_runtimes)
		stack_walk_with_runtimes(&p->walk, &ops, p, &p->settings);
	else
		stack_walk(&p->walk, &ops, p);
	return stack_walk_interpreters(&p->walk, &ops, p, &p->settings);
}

frame_vec made_up_frames(struct made_up_process *p)
{
	scoped(vec_free) frame_vec callers = { 0 };
	frame_vec frames = { 0 };
	bool hides_leaf =
		interleave(p->walk.callers, p->walk.depth - 1 + p->walk.nr_interpreted, &callers);

	while (callers.count)
		vec_push(&frames, callers.items[--callers.count]);
	if (!hides_leaf)
		vec_push(&frames, p->walk.leaf);
	return frames;
}

struct frame_info made_up_describe(const struct made_up_process *p, struct frame frame,
				   struct interpreted_frame *storage)
{
	return interpreter_describe(cursor_over(made_up_find_function(p, frame.code_id)),
				    frame.offset, p->settings.with_lines, storage);
}

static void spell_frame(const struct made_up_process *p, struct frame frame, char_vec *text)
{
	scoped(interpreted_frame_free) struct interpreted_frame storage = { 0 };
	struct frame_info info;

	if (frame.code_id & CODE_IS_FILE) {
		text_append(text, "%c",
			    frame.code_id == CODE_ID_GENERATED	  ? '?'
			    : frame.code_id == CODE_ID_OF(FILE_C) ? '.'
								  : '-');
		return;
	}
	info = made_up_describe(p, frame, &storage);
	text_append(text, "%s", info.name);
	if (info.line)
		text_append(text, "%u", info.line);
}

const char *made_up_spell(struct made_up_process *p)
{
	scoped(vec_free) frame_vec frames = made_up_frames(p);
	static char_vec text;

	text.count = 0;
	vec_for_each(frame, &frames)
		spell_frame(p, *frame, &text);
	return text.count ? text.items : "";
}
