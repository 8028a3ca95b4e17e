/* Names addresses by the steps that the loader and the namer take, in one process. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/blob.h"
#include "inspect.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"

static uint64_t to_file_off(const struct elf_file *elf, uint64_t vaddr)
{
	const struct elf_segment *segment = elf_segment_at(elf, vaddr, PF_X);

	if (!segment)
		fail("%" PRIx64 " is not in an executable segment", vaddr);
	return vaddr - segment->vaddr + segment->file_off;
}

static void print_frames(const struct symbolizer *symbolizer, bool demangles, char_vec *scratch)
{
	vec_for_each(frame, &symbolizer->frames) {
		scratch->count = 0;
		if (demangles)
			demangle(frame->name ?: "", scratch);
		printf("%s\t%s\t%u%c", demangles ? scratch->items : frame->name ?: "",
		       frame->file ?: "", frame->line,
		       frame == vec_last(&symbolizer->frames) ? '\n' : '\t');
	}
}

void print_names(struct elf_file *elf, char **arguments)
{
	scoped(close_p) int root_fd = open("/", O_PATH | O_CLOEXEC);
	struct debug_roots roots = { -1, root_fd };
	struct debug_search search = { debug_roots_open, &roots, .path = arguments[-1] };
	struct binary *binary = binary_new(elf, debug_file_find(elf, &search), false);
	scoped(vec_free) byte_vec table = binary_name_table(binary, 0);
	scoped(close_p) int details_fd = binary_details(binary, &search, true, UINT64_MAX);
	scoped(blob_unmap) struct cursor details = { 0 };
	scoped(vec_free) u64_vec offsets = { 0 };
	scoped(vec_free) char_vec scratch = { 0 };
	struct symbolizer symbolizer;
	char line[32];

	if (details_fd != -ENODATA && (details_fd < 0 || blob_map(details_fd, &details)))
		fail("cannot read the debug information");
	while (fgets(line, sizeof(line), stdin))
		vec_push(&offsets, to_file_off(elf, strtoull(line, NULL, 16)));
	binary_free(binary);

	symbolizer_init(&symbolizer, cursor_over(&table), details,
			(struct name_settings){ .inlines = true, .lines = true });
	vec_for_each(file_off, &offsets) {
		symbolizer_find(&symbolizer, *file_off);
		print_frames(&symbolizer, strcmp(arguments[0], "demangled") == 0, &scratch);
	}
	symbolizer_free(&symbolizer);
}
