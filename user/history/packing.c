#include "history/packing.h"

#include <errno.h>
#include <malloc.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "history/pack/format.h"
#include "history/pack/packer.h"

#define HOUR_MS (3600 * MS_PER_S)
#define MAX_BATCH_BYTES (40 << 20)
/* The least --max-disk for packing. Below it a batch is one block, and its pack no smaller. */
#define MIN_DISK_BYTES (16 * HISTORY_BLOCK_BYTES)
/* Packing rests so many times as long as it works, to leave a CPU limit to the drains. */
#define REST_FACTOR 3
/* A copy that listed the loose files just before their pack appeared has this long to read them. */
#define SPARES_NS (30 * NS_PER_S)
#define FIRST_RETRY_NS (2 * NS_PER_S)
#define LONGEST_RETRY_NS (300 * NS_PER_S)
#define FINISHING_NS (2 * NS_PER_S)

void packing_free(struct packing *packing)
{
	packer_free(take(packing->packer));
	vec_free(&packing->refused);
}

static uint64_t usual_batch_bytes(const struct packing *packing)
{
	return MIN(packing->retention.max_bytes / 8, MAX_BATCH_BYTES);
}

/* Packing begins this far below the limit: room for a pack, and for what is written meanwhile. */
static uint64_t reserve_bytes(const struct packing *packing)
{
	const kept_file_vec *files = &packing->directory->files;

	if (packing->retention.max_bytes < MIN_DISK_BYTES || !files->count)
		return 0;
	return MIN(usual_batch_bytes(packing) / 4 + 2 * vec_last(files)->bytes,
		   packing->retention.max_bytes / 8);
}

static bool is_packable(const struct packing *packing, const struct kept_file *kept)
{
	vec_for_each(number, &packing->refused)
		if (*number == kept->file.stamp.number)
			return false;
	return !kept->file.nr_packed;
}

/*
 * Where the next batch begins, or NULL if nothing is to be packed. The newest always stays loose.
 */
static const struct kept_file *oldest_to_pack(const struct packing *packing)
{
	const kept_file_vec *files = &packing->directory->files;
	const struct kept_file *oldest = NULL;
	uint64_t bytes = 0;

	if (packing->retention.max_bytes < MIN_DISK_BYTES)
		return NULL;
	vec_for_each(kept, files) {
		if (!is_packable(packing, kept))
			continue;
		oldest = oldest ?: kept;
		bytes += kept->bytes;
		if (bytes > packing->retention.max_bytes / 4)
			return oldest == vec_last(files) ? NULL : oldest;
	}
	return NULL;
}

static bool has_room(struct packing *packing, uint64_t reserve, size_t coming_bytes)
{
	return history_directory_has_room(packing->directory,
					  packing->retention.max_bytes - reserve, coming_bytes);
}

static bool is_due(struct packing *packing)
{
	return packing->packer ||
	       (!has_room(packing, reserve_bytes(packing), 0) && oldest_to_pack(packing));
}

/* A late interval, or one from after a step of the clock, ends a batch and begins another. */
static bool continues(const struct interval_stamp *last, const struct interval_stamp *next)
{
	return next->number > last->number && next->is_wall == last->is_wall &&
	       next->start_ms / HOUR_MS == last->start_ms / HOUR_MS &&
	       MAX(last->duration_ms, next->duration_ms) <= HOUR_MS;
}

static void begin_batch(struct packing *packing, const struct kept_file *kept)
{
	uint64_t limit = packing->batch_limit ?: usual_batch_bytes(packing);
	scoped(vec_free) stamp_vec stamps = { 0 };

	packing->batch_bytes = 0;
	do {
		vec_push(&stamps, kept->file.stamp);
		packing->batch_bytes += kept++->bytes;
	} while (kept < vec_last(&packing->directory->files) && is_packable(packing, kept) &&
		 continues(vec_last(&stamps), &kept->file.stamp) &&
		 stamps.count < PACK_MAX_INTERVALS && packing->batch_bytes + kept->bytes <= limit);
	packing->packer = packer_new(&stamps, packing->max_memory_bytes);
}

static void note_packed(struct packing *packing)
{
	if (packing->error)
		log_line("Packing in %s again", packing->directory->path);
	packing->error = 0;
	packing->backoff = (struct backoff){ 0 };
	packing->nr_attempts++;
	packing->counts.nr_packed += packer_file(packing->packer).nr_packed;
	packing->batch_limit += packing->batch_limit / 16;
	if (packing->batch_limit >= usual_batch_bytes(packing))
		packing->batch_limit = 0;
}

static void note_failure(struct packing *packing, int err)
{
	if (!packing->error)
		log_warning(
			"cannot pack in %s: %s; %s. Until that is mended, the oldest files are deleted at --max-disk",
			packing->directory->path, strerror(-err),
			err == -ENOSPC || err == -EDQUOT ? "free some space"
							 : "check the directory and its disk");
	packing->error = err;
	packing->nr_attempts++;
	packing->counts.nr_failures++;
	backoff_fail(&packing->backoff, clock_now_ns(), FIRST_RETRY_NS, LONGEST_RETRY_NS);
}

static void refuse(struct packing *packing, int err)
{
	const struct interval_stamp *stamp = packer_culprit(packing->packer);
	const kept_file_vec *files = &packing->directory->files;

	log_warning("%s/%s is not packed, as %s; it stays until it is the oldest",
		    packing->directory->path, catalog_name(stamp).text,
		    err == -EBADMSG	      ? "it is damaged"
		    : err == -EPROTONOSUPPORT ? "a later release wrote it"
		    : err == -E2BIG	      ? "it is too large"
					      : "it cannot be read");
	while (packing->refused.count && files->count &&
	       packing->refused.items[0] < files->items[0].file.stamp.number)
		vec_remove(&packing->refused, 0);
	vec_push(&packing->refused, stamp->number);
}

/*
 * If the batch is at fault, a smaller or another one is tried at once. Any other failure backs off.
 */
static void note_unpacked(struct packing *packing, int err)
{
	if (err == -E2BIG && packer_file(packing->packer).nr_packed > 1)
		packing->batch_limit = packing->batch_bytes / 2;
	else if (err == -E2BIG || err == -EBADMSG || err == -EPROTONOSUPPORT || err == -EIO ||
		 err == -EACCES)
		refuse(packing, err);
	else if (err != -ENOENT || history_directory_list(packing->directory))
		note_failure(packing, err);
}

static int write_pack(struct packing *packing, const byte_vec *bytes)
{
	struct history_file file = packer_file(packing->packer);
	struct history_directory *directory = packing->directory;
	uint64_t bytes_before = directory->bytes;
	int err;

	history_directory_drop_spares(directory);
	err = history_directory_add_pack(directory, &file, bytes);
	packing->allowed_bytes = (bytes_before + directory->bytes) / 2;
	packing->spares_due_ns = clock_now_ns() + SPARES_NS;
	return err;
}

static void step(struct packing *packing)
{
	scoped(vec_free) byte_vec bytes = { 0 };
	uint64_t start_ns = clock_thread_cpu_ns(), cpu_ns;
	int result;

	if (!packing->packer)
		begin_batch(packing, oldest_to_pack(packing));
	result = packer_step(packing->packer, packing->directory->fd, &bytes);
	if (result < 0)
		note_unpacked(packing, result);
	else if (!result && (result = write_pack(packing, &bytes)))
		note_failure(packing, result);
	else if (!result)
		note_packed(packing);
	if (result <= 0) {
		vec_free(&bytes);
		packer_free(take(packing->packer));
		malloc_trim(0);
	}
	cpu_ns = clock_thread_cpu_ns() - start_ns;
	packing->counts.cpu_ns += cpu_ns;
	packing->next_step_ns = clock_now_ns() + cpu_ns * REST_FACTOR;
}

uint64_t packing_run(struct packing *packing)
{
	struct history_directory *directory = packing->directory;
	uint64_t step_ns = MAX(packing->next_step_ns, packing->backoff.until_ns);

	if (directory->spares.count && clock_now_ns() >= packing->spares_due_ns) {
		history_directory_drop_spares(directory);
		packing->spares_due_ns = clock_now_ns() + SPARES_NS;
	}
	if (directory->fd >= 0 && is_due(packing)) {
		if (clock_now_ns() < step_ns)
			return step_ns;
		step(packing);
		return packing->next_step_ns;
	}
	return directory->spares.count ? packing->spares_due_ns : NEVER;
}

static bool can_make_room(struct packing *packing, size_t coming_bytes)
{
	return clock_now_ns() >= packing->backoff.until_ns && packing->directory->fd >= 0 &&
	       !has_room(packing, 0, coming_bytes) && is_due(packing);
}

bool packing_is_behind(struct packing *packing, size_t coming_bytes)
{
	return packing->directory->bytes + coming_bytes > packing->allowed_bytes &&
	       can_make_room(packing, coming_bytes);
}

/* How much the files may take, with the one that is coming. */
static uint64_t room_for_files(struct packing *packing, size_t coming_bytes)
{
	uint64_t max_bytes = packing->retention.max_bytes, reserve = reserve_bytes(packing);
	uint64_t bytes = packing->directory->bytes;

	if (has_room(packing, reserve, coming_bytes))
		return max_bytes;
	if (!oldest_to_pack(packing))
		return max_bytes - reserve;
	if (!packing->error || has_room(packing, 0, coming_bytes))
		return UINT64_MAX;
	/* The disk may only lack the room for one pack, so the rest is not given up yet. */
	return MAX(bytes, max_bytes) - reserve;
}

size_t packing_prune(struct packing *packing, size_t coming_bytes)
{
	struct history_directory *directory = packing->directory;
	struct retention retention = packing->retention;
	size_t nr_deleted;

	if (directory->fd < 0)
		return 0;
	if (!has_room(packing, 0, coming_bytes + directory->spare_bytes))
		history_directory_drop_spares(directory);
	if (packing->packer) /* which must keep its files */
		return 0;
	retention.max_bytes = room_for_files(packing, coming_bytes);
	nr_deleted = history_directory_prune(directory, &retention, coming_bytes);
	if (nr_deleted)
		packing->backoff.until_ns = 0;
	return nr_deleted;
}

void packing_note_written(struct packing *packing)
{
	packing->backoff.until_ns = 0;
}

void packing_finish(struct packing *packing)
{
	uint64_t deadline_ns = clock_now_ns() + FINISHING_NS;

	while (clock_now_ns() < deadline_ns && can_make_room(packing, 0))
		step(packing);
	history_directory_drop_spares(packing->directory);
}
