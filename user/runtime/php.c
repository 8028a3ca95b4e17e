/* PHP is known by what it exports for its extensions, so a stripped build does as well as any. */
#include "elf/elf_symbols.h"
#include "elf/thread_locals.h"
#include "runtime/interpreter.h"
#include "runtime/interpreter_text.h"
#include "runtime/loop.h"
#include "runtime/php_versions.h"

/* Extensions must match the build's ID, which is like "API20220829,NTS", or ends in ",TS". */
#define ID_START "API20"
#define ID_NUMBER_END (sizeof("API20220829") - 1)
#define ID_BYTES (sizeof("API20220829,TS") - 1)
#define SEARCHED_PIECE_BYTES (256 << 10)
#define MAX_SEARCHED_BYTES (256 << 20)

/* zend_vm_kind() returns this where the loop jumps to each instruction's code, as gcc builds it. */
#define X86_RETURN_HYBRID "\xb8\x04\0\0\0"   /* mov $4,%eax */
#define ARM64_RETURN_HYBRID "\x80\0\x80\x52" /* mov w0, #4 */
#define MAX_VM_KIND_BYTES 128

#define TOP_LEVEL "{main}"
#define CLOSURE "{closure"
#define ANONYMOUS_CLASS "@anonymous"
#define ONLY_NATIVE ", so it shows only native frames"
#define STRIPPED "it is a static PHP that has been stripped" ONLY_NATIVE "; keep its symbols"

struct build {
	unsigned int api; /* ZEND_MODULE_API_NO; 0 if no ID was found */
	bool is_thread_safe;
};

static struct build find_build_in(const byte_vec *bytes)
{
	const uint8_t *at = bytes->items, *end = at + bytes->count;

	while ((at = memmem(at, end - at, ID_START, strlen(ID_START))) &&
	       (size_t)(end - at) >= ID_BYTES) {
		char id[ID_BYTES + 1] = { 0 }, *after;
		unsigned long api;

		memcpy(id, at++, ID_BYTES);
		api = strtoul(id + strlen("API"), &after, 10);
		if (after == id + ID_NUMBER_END &&
		    (strcmp(after, ",TS") == 0 || strcmp(after, ",NT") == 0))
			return (struct build){ api, after[1] == 'T' };
	}
	return (struct build){ 0 };
}

static struct build find_build_at(struct elf_file *elf, uint64_t vaddr, uint64_t size)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	struct build build = { 0 };

	for (uint64_t at = 0; !build.api && at < size; at += SEARCHED_PIECE_BYTES) {
		elf_read_vaddr(elf, vaddr + at, SEARCHED_PIECE_BYTES + ID_BYTES, &bytes);
		if (!bytes.count)
			break;
		build = find_build_in(&bytes);
	}
	return build;
}

static struct build find_build(struct elf_file *elf)
{
	uint64_t left = MAX_SEARCHED_BYTES;
	struct build build = { 0 };

	/* Constants come after the code. */
	for (size_t i = elf->segments.count; !build.api && i--;) {
		const struct elf_segment *segment = &elf->segments.items[i];
		uint64_t size = MIN(segment->size, left);

		if (segment->type != PT_LOAD || segment->flags & PF_W)
			continue;
		build = find_build_at(elf, segment->vaddr, size);
		left -= size;
	}
	return build;
}

/*
 * A static PHP exports nothing, so once it is stripped only its ID tells. Few other files are
 * searched for that: pure Go has no .eh_frame.
 */
static bool is_stripped_static_php(struct elf_file *elf)
{
	const struct elf_section *constants = elf_find_section(elf, ".rodata");

	return constants && !elf_dynamic(elf, DT_NEEDED) && !elf_find_section(elf, ".symtab") &&
	       elf_find_section(elf, ".eh_frame") &&
	       find_build_at(elf, constants->vaddr, MIN(constants->size, MAX_SEARCHED_BYTES)).api;
}

static bool is_hybrid(const struct binary *binary)
{
	const struct symbol *kind = loop_find_function(binary, "zend_vm_kind");
	scoped(vec_free) byte_vec code = { 0 };

	if (kind)
		elf_read_vaddr(binary->elf, kind->vaddr, MIN(kind->size, MAX_VM_KIND_BYTES), &code);
	if (!code.count)
		return false;
	if (binary->elf->is_arm64)
		return memmem(code.items, code.count, ARM64_RETURN_HYBRID,
			      sizeof(ARM64_RETURN_HYBRID) - 1);
	return memmem(code.items, code.count, X86_RETURN_HYBRID, sizeof(X86_RETURN_HYBRID) - 1);
}

/* That of the loop's longest row, which is neither its prologue nor an epilogue. */
static struct unwind_rule find_body_rule(const struct code_map *map, uint64_t vaddr)
{
	const struct code_piece *piece = code_map_piece_at(map, vaddr);
	struct unwind_rule rule = { .kind = UNWIND_NONE };
	uint64_t end = piece ? piece->end - piece->start : 0, longest = 0;

	for (size_t i = piece ? piece->nr_rows : 0; i--;) {
		uint64_t start = map->rows.items[piece->first_row + i].from_start;

		if (end - start > longest) {
			longest = end - start;
			rule = code_map_row_rule(map, piece->first_row + i);
		}
		end = start;
	}
	return rule;
}

static struct unwind_rule find_jit_rule(const struct binary *binary, const struct symbol *loop)
{
	struct unwind_rule rule = find_body_rule(&binary->code, loop->vaddr);

	if (!is_hybrid(binary) || rule.kind != UNWIND_OFFSET)
		return (struct unwind_rule){ .kind = UNWIND_NONE };
	/* There the JIT moves sp, and leaves fp at the loop's frame record. */
	if (binary->elf->is_arm64 && rule.fp_off < 0) {
		rule.cfa_reg = UNWIND_FP;
		rule.cfa_off = -rule.fp_off;
	}
	return rule;
}

/* Returns whether the file tells where they are. */
static bool find_globals(struct elf_file *elf, struct build build, struct php_file *php)
{
	if (!build.is_thread_safe) {
		php->globals_vaddr = elf_symbols_find_data(elf, "executor_globals");
		return php->globals_vaddr;
	}
	php->globals_vaddr = elf_symbols_find_data(elf, "executor_globals_offset");
	php->globals_id_vaddr = elf_symbols_find_data(elf, "executor_globals_id");
	php->thread_locals = thread_locals_all(elf);
	return php->globals_vaddr && php->globals_id_vaddr && php->thread_locals.first.model;
}

static const char *find_problem(const struct binary *binary, struct build build, bool has_globals)
{
	if (!php_layout_of(build.api))
		return "it is a version of PHP that the agent does not know (it knows 7.4 to 8.5)" ONLY_NATIVE;
	if (binary->elf->word_size != 8)
		return "it is a 32-bit PHP" ONLY_NATIVE;
	return has_globals ? NULL : "it is a PHP that does not export executor_globals" ONLY_NATIVE;
}

static bool find_php(const struct binary *binary, struct interpreter *ret, const char **problem)
{
	const struct symbol *loop = loop_find_function(binary, "execute_ex"), *fiber_switch;
	struct build build;

	if (!loop || !loop_find_function(binary, "zend_call_function")) {
		if (!is_stripped_static_php(binary->elf))
			return false;
		*problem = STRIPPED;
		return true;
	}
	build = find_build(binary->elf);
	*problem = find_problem(binary, build, find_globals(binary->elf, build, &ret->php));
	if (*problem)
		return true;
	ret->php.layout = *php_layout_of(build.api);
	ret->php.jit_rule = find_jit_rule(binary, loop);
	ret->php.loop_vaddr = loop->vaddr;
	loop_locate(binary, loop, ret);
	fiber_switch = loop_find_function(binary, "zend_fiber_switch_context");
	if (fiber_switch) {
		struct file_range range =
			interpreter_code_range(binary, fiber_switch->vaddr, fiber_switch->size);

		ret->php.switch_off = range.file_off;
		ret->php.switch_size = range.size;
	}
	return true;
}

/*
 * PHP adds a path, a line and a counter to an anonymous class's name, and from 8.4 a place to a
 * closure's. They are left out, so that a function keeps its name when lines are added above it.
 */
static void describe_php(struct cursor code, uint32_t position, bool with_lines,
			 struct interpreted_frame *frame)
{
	scoped(interpreter_text_free) struct interpreter_text text = interpreter_text_read(&code);
	char *anonymous = strstr(text.scope.items, ANONYMOUS_CLASS);
	const char *function = text.function.items;

	if (anonymous)
		anonymous[strlen(ANONYMOUS_CLASS)] = '\0';
	if (text.scope.items[0]) {
		interpreter_text_put(&frame->name, text.scope.items);
		interpreter_text_put(&frame->name, "::");
	}
	if (strstr(function, CLOSURE))
		function = CLOSURE "}";
	interpreter_text_put(&frame->name, function[0] ? function : TOP_LEVEL);
	interpreter_text_put(&frame->source_path, text.file.items);
	frame->line = with_lines ? position : 0;
	frame->language = LANGUAGE_PHP;
}

const struct interpreter_ops php_ops = { find_php, describe_php };
