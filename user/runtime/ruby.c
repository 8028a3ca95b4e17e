/* CRuby exports little of what its walker needs, so the rest is found from what it does export. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "elf/arm64_decode.h"
#include "elf/elf_symbols.h"
#include "elf/thread_locals.h"
#include "elf/x86_decode.h"
#include "runtime/interpreter.h"
#include "runtime/interpreter_text.h"
#include "runtime/loop.h"
#include "runtime/ruby_versions.h"

#define ONLY_NATIVE ", so it shows only native frames"

#define MAX_CALLER_BYTES (16 << 10)
#define MAX_CALLEES 64
#define LEAST_LOOP_BYTES (12 << 10)
#define MAX_DATA_BYTES (1 << 20)
/* The number of IDs that are known when Ruby is built: 238 in 3.1, and 251 in 4.0. */
#define LEAST_BUILT_IN_IDS 238
#define MOST_BUILT_IN_IDS 255
#define SYMBOLS_NAMES 16 /* in ruby_global_symbols */

/* 100 * major + minor, or 0 if the file is not Ruby's. */
static unsigned int find_version(struct elf_file *elf)
{
	uint64_t vaddr = elf_symbols_find_data(elf, "ruby_api_version");
	scoped(vec_free) byte_vec bytes = { 0 };
	struct cursor c;
	uint32_t major;

	if (vaddr)
		elf_read_vaddr(elf, vaddr, 2 * sizeof(major), &bytes);
	c = cursor_over(&bytes);
	major = cursor_u32(&c);
	return 100 * major + cursor_u32(&c);
}

/* Moves c past one instruction. Returns how far from its start it calls or jumps, or 0. */
static int64_t decode_call(struct cursor *c, bool is_arm64)
{
	struct cursor ahead = *c;
	size_t left = cursor_left(c);
	struct x86_instruction x86;

	if (is_arm64) {
		struct arm64_instruction in = arm64_decode(cursor_u32(c));

		return in.effect == ARM64_CALL || in.effect == ARM64_JUMP ? in.value : 0;
	}
	if (!x86_decode(cursor_take(&ahead, left), left, &x86)) {
		cursor_fail(c);
		return 0;
	}
	cursor_take(c, x86.length);
	return x86.effect == X86_JUMP || (x86.effect == X86_CALL && x86.callee == X86_DIRECT)
		       ? x86.length + x86.value
		       : 0;
}

/* The functions that one calls directly. The caller frees the list. */
static code_range_vec list_callees(const struct binary *binary, struct code_range caller)
{
	scoped(vec_free) byte_vec code = { 0 };
	code_range_vec callees = { 0 };

	elf_read_vaddr(binary->elf, caller.start, MIN(caller.end - caller.start, MAX_CALLER_BYTES),
		       &code);
	for (struct cursor c = cursor_over(&code);
	     cursor_left(&c) && callees.count < MAX_CALLEES;) {
		uint64_t target = caller.start + c.at;
		const struct code_piece *piece;

		target += decode_call(&c, binary->elf->is_arm64);
		piece = code_map_piece_at(&binary->code, target);
		if (piece && piece->start == target && target != caller.start)
			vec_push(&callees, { piece->start, piece->end });
	}
	return callees;
}

/* rb_iseq_eval() calls vm_exec(), which calls the evaluation loop: by far the largest function
 * near. */
static void find_loop(const struct binary *binary, const struct symbol *eval,
		      struct interpreter *ret)
{
	scoped(vec_free) code_range_vec callers =
		list_callees(binary, (struct code_range){ eval->vaddr, eval->vaddr + eval->size });
	const struct symbol *named = loop_find_function(binary, "rb_vm_exec");

	/* Until 3.2 it is exported, and so called through the PLT. */
	if (named)
		vec_push(&callers, { named->vaddr, named->vaddr + named->size });
	vec_for_each(caller, &callers) {
		scoped(vec_free) code_range_vec callees = list_callees(binary, *caller);
		struct file_range exec =
			interpreter_code_range(binary, caller->start, caller->end - caller->start);

		vec_for_each(callee, &callees) {
			uint64_t size = callee->end - callee->start;

			if (size < LEAST_LOOP_BYTES || size <= ret->loop[0].size)
				continue;
			ret->loop[0] = interpreter_code_range(binary, callee->start, size);
			ret->ruby.exec_off = exec.file_off;
			ret->ruby.exec_size = exec.size;
		}
	}
	ret->loop[1] = (struct file_range){ RUBY_JIT_OFFSET, RUBY_JIT_FILLING_OFFSET + 1 };
}

/*
 * ruby_global_symbols, or 0. In a stripped file it is known by its first value: the number of
 * built-in IDs, and two empty pointers.
 */
static uint64_t find_symbols(struct elf_file *elf)
{
	const struct elf_section *data = elf_find_section(elf, ".data");
	uint64_t found = elf_symbols_find_data(elf, "ruby_global_symbols");
	scoped(vec_free) byte_vec bytes = { 0 };

	if (found || !data)
		return found;
	elf_read(elf, data->file_off, MIN(data->size, MAX_DATA_BYTES), &bytes);
	for (struct cursor c = cursor_over(&bytes); cursor_left(&c) >= 3 * sizeof(found);) {
		uint64_t vaddr = data->vaddr + c.at, nr_ids = cursor_u64(&c);
		struct cursor rest = c;

		if (nr_ids < LEAST_BUILT_IN_IDS || nr_ids > MOST_BUILT_IN_IDS ||
		    cursor_u64(&rest) || cursor_u64(&rest))
			continue;
		if (found)
			return 0;
		found = vaddr;
	}
	return found;
}

static bool find_ruby(const struct binary *binary, struct interpreter *ret, const char **problem)
{
	const struct symbol *eval = loop_find_function(binary, "rb_iseq_eval");
	const struct ruby_layout *layout = eval ? ruby_layout_of(find_version(binary->elf)) : NULL;
	uint64_t symbols;

	if (!eval)
		return false;
	if (!layout) {
		*problem =
			"it is a version of Ruby that the agent does not know (it knows 3.1 to 4.0)" ONLY_NATIVE;
		return true;
	}
	symbols = find_symbols(binary->elf);
	ret->ruby = (struct ruby_file){ *layout, thread_locals_all(binary->elf),
					symbols ? symbols + SYMBOLS_NAMES : 0 };
	find_loop(binary, eval, ret);
	if (!ret->ruby.thread_locals.first.model || !ret->ruby.exec_size)
		*problem =
			"it is a 32-bit Ruby, or one built in a way that the agent does not know" ONLY_NATIVE;
	return true;
}

/* A label is a method's name, after such words as "block (2 levels) in " or "rescue in ". */
static const char *method_in_label(const char *label)
{
	for (const char *in; (in = strstr(label, " in "));)
		label = in + strlen(" in ");
	return label;
}

/* For a label that could not be read. Each of Ruby's constant ones has another length. */
static const char *top_level_label(uint64_t size)
{
	static const char *const labels[] = { "<main>", "<compiled>", "<top (required)>" };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (strlen(labels[i]) == size)
			return labels[i];
	return "<top>";
}

/*
 * The file that a path stands for, or "". A string that is evaluated without a file's name has the
 * path "(eval)", or from 3.3 "(eval at FILE:LINE)", which may nest. Its own lines lie in no file,
 * so *line becomes that of the outermost eval. Changes the path.
 */
static const char *find_source(char *path, uint32_t *line)
{
	const char *file = path;

	for (char *colon; (colon = strrchr(path, ':')); *colon = '\0') {
		size_t nr_digits = strspn(colon + 1, "0123456789");

		if (!nr_digits || strcmp(colon + 1 + nr_digits, ")") != 0)
			break;
		*line = strtoul(colon + 1, NULL, 10);
	}
	for (const char *rest; (rest = text_after(file, "(eval at "));)
		file = rest;
	/* Some built-in methods, such as Array#each, are in Ruby under YJIT, and otherwise in C. */
	return strcmp(file, "(eval)") == 0 || text_after(file, "<internal:") ? "" : file;
}

static void describe_ruby(struct cursor code, uint32_t position, bool with_lines,
			  struct interpreted_frame *frame)
{
	scoped(interpreter_text_free) struct interpreter_text text = interpreter_text_read(&code);
	bool is_singleton = cursor_u64(&code);
	const char *owner = text.scope.items;
	const char *unread = *text.file.items ? top_level_label(cursor_u64(&code)) : "[unknown]";
	const char *label = *text.function.items ? text.function.items : unread;
	const char *method = method_in_label(label);
	bool has_named_owner = *owner && *owner != '#'; /* not as "#<Class:0x7f3c>" */
	bool is_method = method[0] != '<' || !isalpha((uint8_t)method[1]); /* not as "<main>" */
	uint32_t line = MAX((int32_t)position, 0);
	const char *file = find_source(text.file.items, &line);

	vec_append(&frame->name, label, method - label);
	if (has_named_owner && is_method) {
		interpreter_text_put(&frame->name, owner);
		vec_push(&frame->name, is_singleton ? '.' : '#');
	}
	interpreter_text_put(&frame->name, method);
	frame->language = LANGUAGE_RUBY;
	interpreter_text_put(&frame->source_path, file);
	frame->line = with_lines && *file ? line : 0;
}

const struct interpreter_ops ruby_ops = { find_ruby, describe_ruby };
