#include "symbols/binary.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/blob.h"
#include "base/io.h"
#include "elf/elf_symbols.h"
#include "elf/section.h"
#include "symbols/dwarf_image.h"
#include "symbols/go_inlines.h"
#include "symbols/name_table.h"
#include "symbols/plt_stubs.h"
#include "symbols/split_dwarf.h"
#include "symbols/symbolizer.h"
#include "unwind/arm64_flow.h"
#include "unwind/eh_frame.h"
#include "unwind/fiber_start.h"
#include "unwind/go_code.h"
#include "unwind/v8_builtins.h"
#include "unwind/x86_flow.h"

static void add_given_rules(struct binary *binary)
{
	eh_frame_add(&binary->code);
	debug_frame_add(&binary->code, binary->elf);
	if (binary->debug)
		debug_frame_add(&binary->code, binary->debug);
}

static void add_symbols(struct binary *binary)
{
	scoped(elf_file_free_p) struct elf_file *embedded = debug_file_embedded(binary->elf);

	elf_symbols_add_sparingly(&binary->symbols, binary->elf, binary->debug);
	if (embedded)
		elf_symbols_add(&binary->symbols, embedded);
	if (embedded && embedded->damage)
		elf_note_damage(binary->elf, "its MiniDebugInfo is damaged");
}

static void add_derived_rules(struct binary *binary)
{
	struct code_range builtins = v8_builtins_find(&binary->code, &binary->symbols),
			  part = { 0 };

	fiber_start_add(&binary->code, &binary->symbols);
	v8_builtins_add_framed(&binary->code, builtins, &binary->symbols);
	if (binary->elf->is_arm64) {
		arm64_flow_refine(&binary->code);
		arm64_flow_add(&binary->code, &binary->symbols);
	}
	for (; !binary->elf->is_arm64 && part.start < UINT64_MAX; part.start = part.end) {
		part.end = v8_builtins_next_cut(builtins, &binary->symbols, part.start);
		x86_flow_add_within(&binary->code, &binary->symbols, part);
	}
	v8_builtins_add(&binary->code, builtins);
	binary->v8_builtins = builtins;
}

/* In this order, a large table of strings is freed before the rules take their memory. */
struct binary *binary_new(struct elf_file *elf, struct elf_file *debug, bool with_rules)
{
	struct binary *binary = mem_zalloc(sizeof(*binary));

	binary->elf = elf;
	binary->debug = debug;
	code_map_init(&binary->code, elf, with_rules);
	/* Go's table goes first: its .debug_frame is wrong where the runtime changes stacks. */
	if (go_module_load(&binary->go, elf))
		go_code_add(&binary->go.table, &binary->code, &binary->symbols);
	add_symbols(binary);
	add_given_rules(binary);
	add_derived_rules(binary);
	return binary;
}

struct binary *binary_of_debug_file(struct elf_file *debug, struct code_layout layout)
{
	struct binary *binary = mem_zalloc(sizeof(*binary));

	code_layout_impose(debug, layout);
	binary->elf = debug;
	code_map_init(&binary->code, debug, false);
	elf_symbols_add(&binary->symbols, debug);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	code_map_free(&binary->code);
	symbols_free(&binary->symbols);
	go_module_free(&binary->go);
	elf_file_free(binary->debug);
	elf_file_free(binary->elf);
	free(binary);
}

u32_vec binary_unwind_table(const struct binary *binary)
{
	return code_map_to_table(&binary->code);
}

byte_vec binary_name_table(struct binary *binary, size_t max_plain_bytes)
{
	plt_stubs_add(&binary->symbols, binary->elf);
	return name_table_build(&binary->symbols, &binary->code, max_plain_bytes);
}

/* NULL if there is no DWARF, or if all the code is Go's, whose own table is smaller. */
static struct elf_file *find_dwarf(const struct binary *binary)
{
	if (binary->go.function_data && !elf_find_section(binary->elf, ".eh_frame"))
		return NULL;
	if (binary->debug && section_find_debug(binary->debug, "info"))
		return binary->debug;
	return section_find_debug(binary->elf, "info") ? binary->elf : NULL;
}

static int write_piece(void *fd, const void *data, size_t size)
{
	return io_write(*(int *)fd, data, size);
}

static int pad(int fd, uint64_t size)
{
	return io_write(fd, &(uint64_t){ 0 }, -size % 8);
}

static int write_image(int fd, struct elf_file *elf, const struct dwarf_layout *layout)
{
	if (!layout->size)
		return 0;
	return dwarf_image_write(elf, layout, write_piece, &fd)
		       ?: pad(fd, dwarf_image_size(layout));
}

/* The program's own DWARF names its split units, so it is read back from what has been written. */
static int write_split_units(int fd, struct elf_file *program, const struct debug_search *search,
			     uint64_t max_bytes)
{
	size_t size = blob_size(fd);
	void *written = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	struct dwarf_image image;
	int err;

	if (written == MAP_FAILED)
		return -errno;
	image = dwarf_image_open(detail_part(cursor_new(written, size), DETAIL_DWARF));
	err = split_dwarf_write(program, &image, search, max_bytes - MIN(size, max_bytes),
				write_piece, &fd);
	dwarf_image_close(&image);
	munmap(written, size);
	return err;
}

int binary_details(struct binary *binary, const struct debug_search *search, bool with_lines,
		   uint64_t max_bytes)
{
	struct elf_file *dwarf = find_dwarf(binary);
	scoped(elf_file_free_p) struct elf_file *supplement =
		dwarf ? debug_file_find_supplement(binary->elf, dwarf, search) : NULL;
	scoped(vec_free) byte_vec go = binary->go.bytes.count
					       ? go_inlines_pack(&binary->go, binary->elf)
					       : (byte_vec){ 0 };
	struct detail_header header = { .sizes[DETAIL_GO] = go.count };
	struct dwarf_layout own = { 0 }, shared = { 0 };
	scoped(close_p) int fd = -1;
	uint64_t total = go.count;
	int err;

	if (binary->go.has_unknown_layout && !dwarf)
		elf_warn(
			binary->elf,
			"its version of Go is not understood, so it has no inlined calls; keep its DWARF (link without -s and -w)");
	if (dwarf)
		own = dwarf_image_layout(dwarf, with_lines ? SELECT_CALLS_AND_LINES : SELECT_CALLS);
	if (supplement)
		shared = dwarf_image_layout(supplement, SELECT_CALLS);
	total += header.sizes[DETAIL_DWARF] = dwarf_image_size(&own);
	total += header.sizes[DETAIL_SUPPLEMENT] = dwarf_image_size(&shared);
	if (!total || total > max_bytes)
		return total ? -EFBIG : -ENODATA;
	fd = blob_open();
	if (fd < 0)
		return take_fd(&fd);
	err = io_write(fd, &header, sizeof(header)) ?: io_write(fd, go.items, go.count) ?: pad(fd, go.count);
	err = err ?: write_image(fd, dwarf, &own) ?: write_image(fd, supplement, &shared);
	/* A split unit has no addresses but those in the program's .debug_addr. */
	if (!err && own.parts[PART_ADDR].size)
		err = write_split_units(fd, binary->elf, search, max_bytes);
	return err ?: blob_seal(fd) ?: take_fd(&fd);
}

const char *binary_damage(const struct binary *binary)
{
	if (binary->elf->damage || !binary->debug || !binary->debug->damage)
		return binary->elf->damage;
	return "its debug file is damaged";
}

const char *binary_warning(const struct binary *binary)
{
	return binary->elf->warning[0] ? binary->elf->warning : NULL;
}
