/* A whole ELF file, taken the way of the loader and then of the namer. */
#include <fcntl.h>

#include "base/blob.h"
#include "base/io.h"
#include "base/text.h"
#include "elf/elf_symbols.h"
#include "fuzz.h"
#include "symbols/binary.h"
#include "symbols/symbolizer.h"

#define MAX_DETAIL_BYTES (1 << 20)
#define NR_PROBES 64
#define WINDOW_BYTES 64

static int input_fd;

/* The input stands for its own .dwo and .dwp, so that mutations reach their readers too. */
static int open_related(const void *roots, enum debug_root root, const char *path)
{
	if (text_ends_with(path, ".dwo") || text_ends_with(path, ".dwp"))
		return dup(input_fd);
	return debug_roots_open(roots, root, path);
}

static const struct debug_search *debug_search(void)
{
	static struct debug_roots roots = { .host_fd = -1 };
	static struct debug_search search = { open_related, &roots, .path = "/sample" };
	static char *directories[2];

	if (!directories[0]) {
		directories[0] = getenv("FUZZ_DEBUG_ROOT") ?: "build/fuzz/seeds/root";
		search.directories = directories;
		roots.target_fd = open(directories[0], O_PATH | O_DIRECTORY);
		require(roots.target_fd >= 0);
	}
	return &search;
}

static void check_frames(const struct symbolizer *symbolizer)
{
	const source_frame_vec *frames = &symbolizer->frames;

	require(frames->count >= 1 && frames->count <= MAX_INLINE_DEPTH + 1);
	require(symbolizer->settings.inlines || frames->count == 1);
	vec_for_each(frame, frames) {
		require(strlen(frame->name ?: "") || frame == vec_last(frames));
		require(strlen(frame->file ?: "") < 2 * MAX_DETAIL_BYTES);
	}
}

static void name_code(struct binary *binary, struct name_settings settings)
{
	scoped(vec_free) byte_vec names = binary_name_table(binary, 0);
	scoped(close_p) int fd =
		binary_details(binary, debug_search(), settings.lines, MAX_DETAIL_BYTES);
	/* On the heap, unlike in a mapping, ASan sees a read past the end. */
	size_t size = blob_size(fd);
	scoped(free_p) void *details = mem_zalloc(size);
	scoped(symbolizer_free) struct symbolizer symbolizer;
	size_t nr_pieces = MIN(binary->code.pieces.count, NR_PROBES / 4);

	require(io_read_at(fd, details, size, 0) == 0);
	symbolizer_init(&symbolizer, cursor_over(&names), cursor_new(details, size), settings);
	for (size_t i = 0; i < NR_PROBES && nr_pieces; i++) {
		const struct code_piece *piece = &binary->code.pieces.items[i % nr_pieces];
		const struct elf_segment *in = elf_segment_at(binary->elf, piece->start, PF_X);
		uint64_t vaddr = piece->start + (piece->end - piece->start) * i / (NR_PROBES - 1);

		symbolizer_find(&symbolizer, vaddr - in->vaddr + in->file_off);
		check_frames(&symbolizer);
	}
}

/* As a debug file whose program is not at hand. */
static void name_without_code(int fd, enum layout_kind kind)
{
	scoped(binary_free_p) struct binary *binary = NULL;
	scoped(symbolizer_free) struct symbolizer symbolizer = { 0 };
	scoped(vec_free) byte_vec names = { 0 };
	struct elf_file *elf;

	if (elf_file_open(fd, &elf))
		return;
	binary = binary_of_debug_file(elf, (struct code_layout){ 4096, kind });
	names = binary_name_table(binary, 0);
	symbolizer_init(&symbolizer, cursor_over(&names), (struct cursor){ 0 },
			(struct name_settings){ 0 });
	vec_for_each(segment, &elf->segments) {
		symbolizer_find(&symbolizer, segment->file_off);
		check_frames(&symbolizer);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(binary_free_p) struct binary *binary = NULL;
	/* Unset bits of the header's padding choose the fullest work. */
	uint8_t omitted = size > EI_PAD ? data[EI_PAD] : 0;
	struct elf_file *elf;

	input_fd = blob_from(data, size);
	if (elf_file_open(input_fd, &elf))
		return 0;
	binary = binary_new(elf, debug_file_find(elf, debug_search()), !(omitted & 1));
	if (!(omitted & 2))
		elf_symbols_follow_jumps(&binary->symbols, elf);
	fuzz_check_table(&binary->code);
	name_code(binary, (struct name_settings){ !(omitted & 4), !(omitted & 8) });
	name_without_code(dup(input_fd), omitted & 16 ? LAYOUT_BIASED : LAYOUT_USUAL);
	return 0;
}

/* One byte more or less moves all that the headers point at, so most changes stay in a window. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (size <= WINDOW_BYTES || seed % 16 == 0)
		return LLVMFuzzerMutate(data, size, max_size);
	LLVMFuzzerMutate(data + seed / 16 % (size - WINDOW_BYTES + 1), WINDOW_BYTES, WINDOW_BYTES);
	return size;
}
