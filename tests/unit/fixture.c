#include "fixture.h"

#include <fcntl.h>

#include "base/blob.h"
#include "base/io.h"
#include "base/text.h"
#include "host_table.h"

static struct binary *loaded;
static u32_vec unwind_table;
static byte_vec name_table;
static struct name_table names;

struct binary *fixture_load(const char *path)
{
	struct elf_file *elf;

	binary_free(take(loaded));
	vec_free(&unwind_table);
	name_table_close(&names);
	vec_free(&name_table);
	assert_int_equal(elf_file_open(open(path, O_RDONLY), &elf), 0);
	loaded = binary_new(elf, NULL, true);
	unwind_table = binary_unwind_table(loaded);
	name_table = binary_name_table(loaded, 0);
	names = name_table_open(cursor_over(&name_table));
	return loaded;
}

struct binary *fixture_build_lines(const char *flags, const char *const *assembly)
{
	FILE *source = fopen("fixture.s", "w");

	while (*assembly)
		fprintf(source, "%s\n", *assembly++);
	fclose(source);
	shell("%s -nostdlib -shared -Wa,--noexecstack -o fixture fixture.s %s && nm fixture >labels",
	      strstr(flags, FOR_ARM64) ? "clang" : "$CC", flags);
	return fixture_load("fixture");
}

uint64_t fixture_offset(const char *label)
{
	scoped(free_p) char *ending = mem_format(" %s\n", label);
	const char *labels = read_file("labels"), *line = strstr(labels, ending);
	const struct elf_segment *segment;
	uint64_t vaddr;

	assert_non_null(line);
	while (line > labels && line[-1] != '\n')
		line--;
	vaddr = strtoull(line, NULL, 16);
	segment = elf_segment_at(loaded->elf, vaddr, 0);
	assert_non_null(segment);
	return vaddr - segment->vaddr + segment->file_off;
}

static void describe_saved(FILE *to, const char *reg, int offset, unsigned int flags)
{
	const char *base = flags & UNWIND_FP_AT_FP ? "fp" : flags & UNWIND_FP_AT_SP ? "sp" : "";

	if (offset == UNWIND_LOST)
		fprintf(to, " %s lost", reg);
	else if (flags & UNWIND_FP_IN_REG)
		fprintf(to, " %s=r%d", reg, offset);
	else if (offset != UNWIND_SAME)
		fprintf(to, " %s@%s%+d", reg, base, offset);
}

const char *fixture_rule(const char *label)
{
	static const char *const regs[UNWIND_NR_ARM64_REGS] = { "ax",
								"dx",
								"cx",
								"bx",
								"si",
								"di",
								"fp",
								"sp",
								"r8",
								"r9",
								"r10",
								"r11",
								"r12",
								"r13",
								"r14",
								"r15",
								[UNWIND_LR] = "lr" };
	static const char *const kinds[] = {
		[UNWIND_OFFSET] = "",		[UNWIND_DEREF] = "*",
		[UNWIND_DEREF_TWICE] = "**",	[UNWIND_INDEXED] = "indexed ",
		[UNWIND_PLT] = "plt ",		[UNWIND_SIGNAL] = "signal ",
		[UNWIND_CLONE] = "clone ",	[UNWIND_GO_SYSTEM] = "system ",
		[UNWIND_GO_GROWTH] = "growth ", [UNWIND_GO_CGO] = "cgo ",
	};
	static char text[128];
	struct unwind_rule rule = host_table_find(&unwind_table, fixture_offset(label));
	scoped(fclose_p) FILE *to = fmemopen(text, sizeof(text), "w");

	if (rule.kind == UNWIND_UNSUPPORTED)
		return "unsupported";
	if (rule.kind == UNWIND_NONE || rule.kind == UNWIND_END)
		return rule.kind == UNWIND_END ? "end" : "none";
	fprintf(to, "%s%s%+d", kinds[rule.kind], regs[rule.cfa_reg], rule.cfa_off);
	if (rule.kind == UNWIND_SIGNAL)
		return text;
	if (rule.cfa_add)
		fprintf(to, ",%d", rule.cfa_add);
	if (rule.flags & UNWIND_RA_IN_REG)
		fprintf(to, " ra=%s", regs[rule.ra_off]);
	else if (rule.flags & UNWIND_RA_AT_BASE)
		fprintf(to, " ra@%s%+d", regs[rule.cfa_reg], rule.ra_off);
	else if (rule.ra_off != (rule.flags & UNWIND_32_BIT ? -4 : -8))
		fprintf(to, " ra@%+d", rule.ra_off);
	describe_saved(to, "fp", rule.fp_off, rule.flags);
	if (!loaded->elf->is_arm64)
		describe_saved(to, "bx", rule.bx_off, rule.flags >> 1);
	return text;
}

struct code_name fixture_name(const char *label, int offset)
{
	return name_table_find(&names, fixture_offset(label) + offset);
}

const char *fixture_frames(const char *label, int offset, struct name_settings settings)
{
	static char text[4096];
	const struct debug_search nowhere = { debug_roots_open, &(struct debug_roots){ -1, -1 },
					      .path = "" };
	scoped(close_p) int fd = binary_details(loaded, &nowhere, settings.lines, UINT64_MAX);
	scoped(free_p) void *details = mem_zalloc(blob_size(fd));
	scoped(fclose_p) FILE *to = fmemopen(text, sizeof(text), "w");
	scoped(symbolizer_free) struct symbolizer symbolizer;

	assert_int_equal(io_read_at(fd, details, blob_size(fd), 0), 0);
	symbolizer_init(&symbolizer, cursor_over(&name_table), cursor_new(details, blob_size(fd)),
			settings);
	symbolizer_find(&symbolizer, fixture_offset(label) + offset);
	for (size_t i = symbolizer.frames.count; i--;) {
		const struct source_frame *frame = &symbolizer.frames.items[i];

		fputs(frame->name ?: "?", to);
		if (frame->file)
			fprintf(to, " (%s:%u)", text_base_name(frame->file), frame->line);
		fputs(i ? ";" : "", to);
	}
	return text;
}

void fixture_patch(const char *path, uint64_t file_off, const void *bytes, size_t size)
{
	scoped(close_p) int fd = open(path, O_WRONLY);

	assert_int_equal(pwrite(fd, bytes, size, (off_t)file_off), size);
}

void fixture_drop_sections(const char *path)
{
	shell("cp fixture %s", path);
	fixture_patch(path, offsetof(Elf64_Ehdr, e_shoff), BYTES("\0\0\0\0\0\0\0\0"));
	fixture_patch(path, offsetof(Elf64_Ehdr, e_shnum), BYTES("\0\0\0\0"));
}
