#include "made_up_hotspot.h"

#include <errno.h>

#include "runtime/interpreter.h"

#define TEXT_VADDR 0x100 /* the outermost function; any other lies further on */
#define TEXT_BYTES 0x100
#define HEAP_START (JVM_START + (128 << 10))
#define HEAP_BYTES (32 << 10)
#define SEGMENT_SHIFT 7
#define BLOB_BYTES 1024
#define CODE_OFFSET 384
#define NATIVE_FRAME_BYTES 32
#define LIBRARY (CODE_IS_FILE | 1)
#define GENERATED (CODE_IS_FILE | 2)

#define AT(member) (jvm->file.hotspot.layout.member)

/* The library's variables. */
enum {
	FIELDS = 0x200,
	TYPES = 0x208,
	FIELD_STRIDE = 0x210,
	TYPE_STRIDE = 0x218,
	VERSION = 0x220,
	INTERPRETER = 0x228,
	HEAPS = 0x230,
	FIRST_FREE = 0x300,
};

static const struct {
	const char *type, *field;
	uint32_t value;
	bool is_static;
} entries[] = {
	{ "Abstract_VM_Version", "_vm_major_version", VERSION, true },
	{ "AbstractInterpreter", "_code", INTERPRETER, true },
	{ "CodeCache", "_heaps", HEAPS, true },
	{ "GrowableArrayBase", "_len", 0 },
	{ "GrowableArray<int>", "_data", 8 },
	{ "StubQueue", "_stub_buffer", 8 },
	{ "StubQueue", "_buffer_limit", 20 },
	{ "CodeHeap", "_memory", 8 },
	{ "CodeHeap", "_segmap", 24 },
	{ "CodeHeap", "_log2_segment_size", 40 },
	{ "VirtualSpace", "_low_boundary", 0 },
	{ "VirtualSpace", "_high_boundary", 8 },
	{ "HeapBlock::Header", "_used", 8 },
	{ "CodeBlob", "_name", 8 },
	{ "CodeBlob", "_code_begin", 16 },
	{ "CodeBlob", "_frame_size", 24 },
	{ "CodeBlob", "_frame_complete_offset", 28 },
	{ "CompiledMethod", "_method", 32 },
	{ "CompiledMethod", "_scopes_data_begin", 40 },
	{ "CompiledMethod", "_deopt_handler_begin", 48 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", 56 },
	{ "nmethod", "_osr_entry_point", 64 },
	{ "nmethod", "_compile_id", 72 },
	{ "nmethod", "_orig_pc_offset", 76 },
	{ "nmethod", "_stub_offset", 80 },
	{ "nmethod", "_scopes_pcs_offset", 84 },
	{ "nmethod", "_dependencies_offset", 88 },
	{ "nmethod", "_metadata_offset", 92 },
	{ "PcDesc", "_pc_offset", 0 },
	{ "PcDesc", "_scope_decode_offset", 4 },
	{ "Method", "_constMethod", 8 },
	{ "Method", "_i2i_entry", 16 },
	{ "ConstMethod", "_constants", 8 },
	{ "ConstMethod", "_constMethod_size", 16 },
	{ "ConstMethod", "_flags", 20 },
	{ "ConstMethod", "_flags._flags", 20 },
	{ "ConstMethod", "_code_size", 24 },
	{ "ConstMethod", "_name_index", 26 },
	{ "ConstantPool", "_pool_holder", 8 },
	{ "ConstantPool", "_source_file_name_index", 16 },
	{ "Klass", "_name", 8 },
	{ "Symbol", "_length", 4 },
	{ "Symbol", "_body", 6 },
	{ "HeapBlock", NULL, 16 },
	{ "PcDesc", NULL, 16 },
	{ "ConstMethod", NULL, 32 },
	{ "ConstantPool", NULL, 24 },
};

static uint64_t allocate(struct made_up_jvm *jvm, size_t size)
{
	jvm->data += ROUND_UP(size, 16);
	if (jvm->data > HEAP_START)
		abort();
	return jvm->data - ROUND_UP(size, 16);
}

static void put_bytes(struct made_up_jvm *jvm, uint64_t address, const void *bytes, size_t size)
{
	memcpy(&jvm->memory[address - JVM_START], bytes, size);
}

void jvm_put(struct made_up_jvm *jvm, uint64_t address, uint64_t value, size_t size)
{
	put_bytes(jvm, address, &value, size);
}

uint64_t jvm_get(const struct made_up_jvm *jvm, uint64_t address)
{
	uint64_t word;

	memcpy(&word, &jvm->memory[address - JVM_START], sizeof(word));
	return word;
}

static uint64_t new_string(struct made_up_jvm *jvm, const char *text)
{
	uint64_t address = allocate(jvm, strlen(text) + 1);

	put_bytes(jvm, address, text, strlen(text));
	return address;
}

static void make_tables(struct made_up_jvm *jvm)
{
	uint64_t field = allocate(jvm, 48 * 64), type = allocate(jvm, 40 * 8);

	jvm_put(jvm, JVM_START + FIELDS, field, 8);
	jvm_put(jvm, JVM_START + TYPES, type, 8);
	jvm_put(jvm, JVM_START + FIELD_STRIDE, 48, 8);
	jvm_put(jvm, JVM_START + TYPE_STRIDE, 40, 8);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		uint64_t *next = entries[i].field ? &field : &type;

		jvm_put(jvm, *next, new_string(jvm, entries[i].type), 8);
		if (entries[i].field)
			jvm_put(jvm, *next + 8, new_string(jvm, entries[i].field), 8);
		if (entries[i].is_static)
			jvm_put(jvm, *next + 40, JVM_START + entries[i].value, 8);
		else
			jvm_put(jvm, *next + 32, entries[i].value, 8);
		*next += entries[i].field ? 48 : 40;
	}
}

static int read_process(void *context, uint64_t vaddr, void *to, size_t size, uint64_t *load_bias)
{
	const struct made_up_jvm *jvm = context;

	*load_bias = JVM_START;
	return jvm->read_error ?: unwind_read(jvm, JVM_START + vaddr, to, size) ? -EFAULT : 0;
}

static void read_file(void *context, uint64_t vaddr, size_t size, byte_vec *bytes)
{
	const struct made_up_jvm *jvm = context;

	if (vaddr < JVM_BYTES)
		vec_append(bytes, &jvm->memory[vaddr], MIN(size, JVM_BYTES - vaddr));
}

static uint64_t find_variable(void *context, const char *name)
{
	if (strstr(name, "Stride"))
		return strstr(name, "Struct") ? FIELD_STRIDE : TYPE_STRIDE;
	return strstr(name, "Struct") ? FIELDS : TYPES;
}

int jvm_read_layout(struct made_up_jvm *jvm, const char **problem)
{
	return hotspot_read_layout(
		&(struct hotspot_source){ read_process, read_file, find_variable, jvm },
		&jvm->file.hotspot, problem);
}

/* Returns where its code begins. */
static uint64_t new_blob(struct made_up_jvm *jvm, const char *name)
{
	uint64_t heap =
		jvm_get(jvm, jvm_get(jvm, jvm_get(jvm, JVM_START + HEAPS) + AT(array_data)));
	uint64_t map = jvm_get(jvm, heap + AT(heap_map));

	/* Each hop is short, as in a heap whose free blocks have been merged. */
	for (uint64_t i = 0; i < BLOB_BYTES >> SEGMENT_SHIFT; i++)
		jvm_put(jvm, map + ((jvm->code - HEAP_START) >> SEGMENT_SHIFT) + i, MIN(i, 2), 1);
	jvm_put(jvm, jvm->code + AT(block_is_used), 1, 1);
	jvm->blob = jvm->code + AT(block_bytes);
	jvm->code += BLOB_BYTES;
	if (jvm->code > HEAP_START + HEAP_BYTES)
		abort();
	jvm_put(jvm, jvm->blob + AT(blob_name), new_string(jvm, name), 8);
	jvm_put(jvm, jvm->blob + AT(code.pointer), jvm->blob + CODE_OFFSET, 8);
	return jvm->blob + CODE_OFFSET;
}

uint64_t jvm_code_address(const struct made_up_jvm *jvm, uint64_t offset)
{
	return jvm->blob + CODE_OFFSET + offset;
}

static void make_heap(struct made_up_jvm *jvm)
{
	uint64_t array = allocate(jvm, 16), list = allocate(jvm, 8), heap = allocate(jvm, 48);
	uint64_t map = allocate(jvm, HEAP_BYTES >> SEGMENT_SHIFT), queue = allocate(jvm, 32);

	jvm_put(jvm, JVM_START + HEAPS, array, 8);
	jvm_put(jvm, array + AT(array_length), 1, 4);
	jvm_put(jvm, array + AT(array_data), list, 8);
	jvm_put(jvm, list, heap, 8);
	jvm_put(jvm, heap + AT(heap_memory) + AT(space_start), HEAP_START, 8);
	jvm_put(jvm, heap + AT(heap_memory) + AT(space_end), HEAP_START + HEAP_BYTES, 8);
	jvm_put(jvm, heap + AT(heap_map), map, 8);
	jvm_put(jvm, heap + AT(heap_shift), SEGMENT_SHIFT, 4);
	memset(&jvm->memory[map - JVM_START], 0xff, HEAP_BYTES >> SEGMENT_SHIFT);

	jvm_put(jvm, JVM_START + INTERPRETER, queue, 8);
	jvm_put(jvm, queue + AT(queue_start), new_blob(jvm, "Interpreter"), 8);
	jvm_put(jvm, queue + AT(queue_size), 256, 4);
	jvm->call_stub = new_blob(jvm, "StubRoutines") + 16;
	put_bytes(jvm, jvm->call_stub - 2, "\xff\xd6", 2);
}

struct made_up_jvm *jvm_new(unsigned int version)
{
	struct made_up_jvm *jvm = mem_zalloc(sizeof(*jvm));
	const char *problem;
	uint64_t vtable;

	jvm->data = JVM_START + FIRST_FREE;
	jvm->code = HEAP_START;
	jvm->file = (struct interpreter){ INTERPRETER_HOTSPOT,
					  { { { TEXT_VADDR, TEXT_BYTES }, TEXT_VADDR } } };
	make_tables(jvm);
	jvm_put(jvm, JVM_START + VERSION, version, 4);
	if (jvm_read_layout(jvm, &problem))
		abort();
	make_heap(jvm);
	jvm->thread = allocate(jvm, 8);
	vtable = allocate(jvm, 8);
	jvm_put(jvm, jvm->thread, vtable, 8);
	jvm_put(jvm, vtable, JVM_START + TEXT_VADDR + 64, 8);
	jvm->pc = JVM_START + TEXT_VADDR + 8;
	jvm->sp = JVM_START + JVM_BYTES - 256;
	return jvm;
}

void jvm_free(struct made_up_jvm *jvm)
{
	vec_for_each(record, &jvm->records)
		vec_free(record);
	vec_free(&jvm->records);
	free(jvm->cache);
	free(jvm);
}

/* In UNSIGNED5. Returns the address after it. */
static uint64_t put_number(struct made_up_jvm *jvm, uint64_t address, uint32_t number)
{
	uint32_t least = jvm->file.hotspot.version >= 20, nr_short = 192 - least;

	for (; number >= nr_short; number = (number - nr_short) / 64)
		jvm_put(jvm, address++, 192 + (number - nr_short) % 64, 1);
	jvm_put(jvm, address, least + number, 1);
	return address + 1;
}

static uint64_t new_symbol(struct made_up_jvm *jvm, const char *text)
{
	uint64_t symbol = allocate(jvm, AT(symbol_text) + strlen(text));

	jvm_put(jvm, symbol + AT(symbol_size), strlen(text), 2);
	put_bytes(jvm, symbol + AT(symbol_text), text, strlen(text));
	return symbol;
}

void jvm_define(struct made_up_jvm *jvm, const char *class, const char *name)
{
	uint64_t body = jvm_get(jvm, jvm->method + AT(method_const));
	uint64_t pool = allocate(jvm, AT(pool_bytes) + 24), holder = allocate(jvm, 16);
	uint64_t lines = body + AT(const_bytes) + 8;

	jvm_put(jvm, body + AT(const_pool), pool, 8);
	jvm_put(jvm, body + AT(const_words), 7, 4);
	jvm_put(jvm, body + AT(const_flags), 1, 2);
	jvm_put(jvm, body + AT(const_code_size), 8, 2);
	jvm_put(jvm, body + AT(const_name), 1, 2);
	jvm_put(jvm, lines, 0xff07, 2);
	put_number(jvm, put_number(jvm, lines + 2, 2 * 5), 2 * 293);
	jvm_put(jvm, pool + AT(pool_class), holder, 8);
	jvm_put(jvm, pool + AT(pool_file), 2, 2);
	jvm_put(jvm, pool + AT(pool_bytes) + 8, new_symbol(jvm, name), 8);
	jvm_put(jvm, pool + AT(pool_bytes) + 16, new_symbol(jvm, "C.java"), 8);
	jvm_put(jvm, holder + AT(class_name), new_symbol(jvm, class), 8);
}

static uint64_t new_method(struct made_up_jvm *jvm, char name)
{
	jvm->method = allocate(jvm, 24);
	jvm_put(jvm, jvm->method + AT(method_const), allocate(jvm, 56), 8);
	jvm_define(jvm, "p/C", (char[]){ name, '\0' });
	return jvm->method;
}

static void enter(struct made_up_jvm *jvm, uint64_t pc, size_t frame_bytes)
{
	jvm_put(jvm, jvm->sp - 8, jvm->pc, 8);
	jvm_put(jvm, jvm->sp - 16, jvm->fp, 8);
	jvm->sp -= frame_bytes;
	jvm->pc = pc;
}

void jvm_call_native(struct made_up_jvm *jvm)
{
	enter(jvm, JVM_START + TEXT_VADDR + 64, NATIVE_FRAME_BYTES);
}

void jvm_enter_java(struct made_up_jvm *jvm)
{
	enter(jvm, jvm->call_stub, 64);
	jvm->fp = jvm->sp + 48;
}

void jvm_call_interpreted(struct made_up_jvm *jvm, char name)
{
	uint64_t method = new_method(jvm, name), sender_sp = jvm->sp;

	jvm->sp -= 32; /* for its locals */
	enter(jvm, HEAP_START + AT(block_bytes) + CODE_OFFSET + 100, 96);
	jvm->fp = jvm->sp + 80;
	jvm_put(jvm, jvm->fp - 8, sender_sp, 8);
	jvm_put(jvm, jvm->fp - 24, method, 8);
	jvm_put(jvm, jvm->fp - 64, jvm_get(jvm, method + AT(method_const)) + AT(const_bytes) + 6,
		8);
}

static void put_point(struct made_up_jvm *jvm, uint64_t point, int32_t offset, uint32_t scope)
{
	jvm_put(jvm, point + AT(pc_offset), offset, 4);
	jvm_put(jvm, point + AT(pc_scope), scope, 4);
}

void jvm_call_compiled(struct made_up_jvm *jvm, const char *names)
{
	uint64_t code = new_blob(jvm, "nmethod"), blob = jvm->blob, points = blob + 128;
	uint64_t scopes = allocate(jvm, 512), next = scopes + 190, metadata = blob + 512;
	uint32_t scope = 0, outer = 0;

	for (size_t i = 0; names[i]; i++) {
		jvm_put(jvm, metadata + 8 * i, new_method(jvm, names[i]), 8);
		outer = scope;
		scope = next - scopes;
		next = put_number(jvm, put_number(jvm, put_number(jvm, next, outer), i + 1), 1 + 2);
	}
	put_point(jvm, points, -1, 0);
	put_point(jvm, points + 16, JVM_AT_FIRST_CALL, scope);
	put_point(jvm, points + 32, JVM_AT_SECOND_CALL, outer ?: scope);
	put_point(jvm, points + 48, INT32_MAX, 0);
	jvm_put(jvm, blob + AT(pcs.offset), points - blob, 4);
	jvm_put(jvm, blob + AT(pcs_end.offset), points + 64 - blob, 4);
	jvm_put(jvm, blob + AT(scopes.pointer), scopes, 8);
	jvm_put(jvm, blob + AT(metadata.offset), metadata - blob, 4);
	jvm_put(jvm, blob + AT(blob_method), jvm_get(jvm, metadata), 8);
	jvm_put(jvm, blob + AT(blob_frame_words), JVM_FRAME_BYTES / 8, 4);
	jvm_put(jvm, blob + AT(blob_frame_complete), 5, 4);
	jvm_put(jvm, blob + AT(blob_original_pc), 8, 4);
	jvm_put(jvm, blob + AT(stubs.offset), CODE_OFFSET + 56, 4);
	jvm_put(jvm, blob + AT(deopt_handler.pointer), code + JVM_AT_DEOPT_HANDLER, 8);
	put_bytes(jvm, code, "\x55\x48\x83\xec\x20", 5);
	put_bytes(jvm, code + JVM_AT_FIRST_CALL - 5, "\xe8", 1);
	put_bytes(jvm, code + JVM_AT_SECOND_CALL - 5, "\xe8", 1);
	put_bytes(jvm, code + JVM_AT_POP - 4, "\x48\x83\xc4\x20\x5d\xc3", 6);
	enter(jvm, code + JVM_AT_FIRST_CALL, JVM_FRAME_BYTES);
	jvm->fp = 0x1234;
}

void jvm_call_stub(struct made_up_jvm *jvm, const char *name)
{
	enter(jvm, new_blob(jvm, name), 8);
}

static enum stop find_code(void *source, uint64_t pc, struct found_code *ret)
{
	uint64_t offset = pc - JVM_START;

	if (pc - HEAP_START < HEAP_BYTES) {
		*ret = (struct found_code){ { GENERATED, pc }, .is_generated = true };
		return STOP_NOT_YET;
	}
	if (offset - TEXT_VADDR >= TEXT_BYTES)
		return STOP_BAD_ADDRESS;
	*ret = (struct found_code){ { LIBRARY, offset }, .has_interpreter = true };
	ret->rule =
		(struct unwind_rule){ .kind = offset < TEXT_VADDR + 16 ? UNWIND_END : UNWIND_OFFSET,
				      .cfa_reg = UNWIND_SP,
				      .cfa_off = NATIVE_FRAME_BYTES,
				      .ra_off = -8,
				      .fp_off = -16,
				      .bx_off = UNWIND_SAME };
	return STOP_NOT_YET;
}

static bool calls_generated_code(void *source, struct frame frame)
{
	return true;
}

static const struct interpreter *find_interpreter(void *source, uint64_t code_id)
{
	return &((struct made_up_jvm *)source)->file;
}

static const byte_vec *find_record(const struct made_up_jvm *jvm, uint64_t code_id)
{
	vec_for_each(record, &jvm->records)
		if (((const struct code_record *)record->items)->code_id == code_id)
			return record;
	return NULL;
}

static bool has_function(void *source, uint64_t code_id)
{
	return find_record(source, code_id);
}

static int add_function(void *source, const struct code_record *record, size_t size)
{
	struct made_up_jvm *jvm = source;

	vec_push(&jvm->records, { 0 });
	vec_append(vec_last(&jvm->records), record, size);
	return 0;
}

static char *spell(const struct made_up_jvm *jvm, struct frame frame)
{
	scoped(interpreted_frame_free) struct interpreted_frame storage = { 0 };
	struct frame_info info;

	if (frame.code_id == LIBRARY || frame.code_id == GENERATED)
		return mem_strdup(frame.code_id == LIBRARY ? "." : "?");
	if (!find_record(jvm, frame.code_id))
		abort();
	info = interpreter_describe(cursor_over(find_record(jvm, frame.code_id)), frame.offset,
				    jvm->with_lines, &storage);
	if (jvm->with_lines)
		return mem_format("%s(%s:%u)", info.name, info.source_path, info.line);
	return mem_strdup(info.name + (strncmp(info.name, "p.C.", 4) == 0 ? 4 : 0));
}

const struct stack_source_ops jvm_ops = { unwind_read,	    find_code,	  calls_generated_code,
					  find_interpreter, has_function, add_function };

char *jvm_spell(const struct made_up_jvm *jvm, struct frame leaf, const struct frame *callers,
		uint32_t depth)
{
	char_vec text = { 0 };

	for (uint32_t i = depth; i--;) {
		scoped(free_p) char *name = spell(jvm, i ? callers[i - 1] : leaf);

		vec_append(&text, name, strlen(name));
		if (i)
			vec_push(&text, ' ');
	}
	vec_push(&text, '\0');
	return text.items;
}

char *jvm_walk(struct made_up_jvm *jvm)
{
	struct walk *walk = &jvm->walk;

	jvm->nr_reads = 0;
	walk->unwind = (struct unwind_state){
		.pc = jvm->pc,
		.regs = { [UNWIND_SP] = jvm->sp, [UNWIND_FP] = jvm->fp, [15] = jvm->thread }
	};
	unwind_begin(&walk->unwind);
	walk_reset(walk, 1);
	stack_walk_with_runtimes(walk, &jvm_ops, jvm,
				 &(struct interpreted_settings){ .with_lines = jvm->with_lines,
								 .cache = jvm->cache });
	return jvm_spell(jvm, walk->leaf, walk->callers, walk->depth);
}
