/* A run is a series of pieces. Each is its size, and then whole lines in a frame of zstd. */
#include "format/folded_runs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <zstd.h>

#include "base/io.h"
#include "format/folded.h"

#define PIECE_BYTES (64 << 10)

struct run {
	uint64_t offset; /* of its next piece */
	uint64_t end;
	char_vec lines; /* of the piece at hand */
	size_t at;	/* where the line at hand begins */
	size_t size;	/* of that, with its newline; 0 once there are no more */
};

struct folded_runs {
	int fd;
	uint64_t file_size;
	VEC(struct run) runs; /* in merging, a heap with the least line first */
	char_vec lines;	      /* that are not written yet */
	byte_vec piece;
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
};

int folded_runs_open(const char *directory, struct folded_runs **ret)
{
	scoped(free_p) char *path = mem_format("%s/stackfold-XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	unlink(path);
	*ret = mem_zalloc(sizeof(**ret));
	**ret = (struct folded_runs){ fd, .compressor = ZSTD_createCCtx(),
				      .decompressor = ZSTD_createDCtx() };
	return 0;
}

void folded_runs_free(struct folded_runs *runs)
{
	if (!runs)
		return;
	vec_for_each(run, &runs->runs)
		vec_free(&run->lines);
	vec_free(&runs->runs);
	vec_free(&runs->lines);
	vec_free(&runs->piece);
	ZSTD_freeCCtx(runs->compressor);
	ZSTD_freeDCtx(runs->decompressor);
	close(runs->fd);
	free(runs);
}

static int write_whole_lines(struct folded_runs *runs)
{
	char_vec *lines = &runs->lines;
	const char *last = lines->count ? memrchr(lines->items, '\n', lines->count) : NULL;
	size_t length = last ? last + 1 - lines->items : 0, room = ZSTD_compressBound(length), size;

	if (!length)
		return 0;
	runs->piece.count = 0;
	vec_extend(&runs->piece, sizeof(size) + room);
	if (!runs->compressor ||
	    ZSTD_isError(size = ZSTD_compressCCtx(runs->compressor,
						  runs->piece.items + sizeof(size), room,
						  lines->items, length, 1)))
		return -ENOMEM;
	memcpy(runs->piece.items, &size, sizeof(size));
	lines->count -= length;
	memmove(lines->items, last + 1, lines->count);
	runs->file_size += sizeof(size) + size;
	return io_write(runs->fd, runs->piece.items, sizeof(size) + size);
}

static int take_text(void *context, const void *data, size_t size)
{
	struct folded_runs *runs = context;

	vec_append(&runs->lines, data, size);
	return runs->lines.count < PIECE_BYTES / 2 ? 0 : write_whole_lines(runs);
}

int folded_runs_add(struct folded_runs *runs, const struct profile *profile)
{
	scoped(output_free_p) struct output *output = output_to_sink(take_text, runs);
	uint64_t start = runs->file_size;
	int err;

	folded_write(profile, output);
	err = output_commit(output) ?: write_whole_lines(runs);
	vec_push(&runs->runs, { start, runs->file_size });
	return err;
}

static int read_piece(struct folded_runs *runs, struct run *run)
{
	size_t size, length;
	int err = io_read_at(runs->fd, &size, sizeof(size), run->offset);

	if (err || size > run->end - run->offset || !runs->decompressor)
		return err ?: -EIO;
	runs->piece.count = run->lines.count = run->at = 0;
	err = io_read_at(runs->fd, vec_extend(&runs->piece, size), size,
			 run->offset + sizeof(size));
	run->offset += sizeof(size) + size;
	length = err ? 0 : ZSTD_getFrameContentSize(runs->piece.items, size);
	if (!length || length > INT32_MAX ||
	    ZSTD_decompressDCtx(runs->decompressor, vec_extend(&run->lines, length), length,
				runs->piece.items, size) != length ||
	    *vec_last(&run->lines) != '\n')
		return err ?: -EIO;
	return 0;
}

static int advance(struct folded_runs *runs, struct run *run)
{
	int err = 0;

	run->at += run->size;
	run->size = 0;
	if (run->at == run->lines.count && run->offset < run->end)
		err = read_piece(runs, run);
	if (!err && run->at < run->lines.count)
		run->size = (char *)rawmemchr(run->lines.items + run->at, '\n') + 1 -
			    (run->lines.items + run->at);
	return err;
}

/* A run that has ended comes last. */
static bool comes_before(const struct run *a, const struct run *b)
{
	if (!a->size || !b->size)
		return a->size > b->size;
	return memcmp(a->lines.items + a->at, b->lines.items + b->at, MIN(a->size, b->size)) < 0;
}

static void sift_down(struct folded_runs *runs, size_t at)
{
	struct run *heap = runs->runs.items;

	for (size_t child; (child = 2 * at + 1) < runs->runs.count; at = child) {
		struct run parent = heap[at];

		if (child + 1 < runs->runs.count && comes_before(&heap[child + 1], &heap[child]))
			child++;
		if (!comes_before(&heap[child], &parent))
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static void write_line(const char_vec *stack, uint64_t samples, struct output *output)
{
	char count[32];

	if (!samples)
		return;
	output_write(output, stack->items, stack->count);
	output_write(output, count, snprintf(count, sizeof(count), " %" PRIu64 "\n", samples));
}

int folded_runs_write(struct folded_runs *runs, struct output *output)
{
	scoped(vec_free) char_vec stack = { 0 };
	struct run *least = runs->runs.items;
	uint64_t samples = 0;
	int err = 0;

	for (size_t i = runs->runs.count; i-- && !err;) {
		err = advance(runs, &runs->runs.items[i]);
		sift_down(runs, i);
	}
	while (!err && least && least->size) {
		const char *line = least->lines.items + least->at;
		size_t length = (const char *)(memrchr(line, ' ', least->size) ?: line) - line;

		if (!samples || length != stack.count || memcmp(line, stack.items, length) != 0) {
			write_line(&stack, samples, output);
			stack.count = samples = 0;
			vec_append(&stack, line, length);
		}
		samples += strtoull(line + length, NULL, 10);
		err = advance(runs, least);
		sift_down(runs, 0);
	}
	write_line(&stack, samples, output);
	return err;
}
