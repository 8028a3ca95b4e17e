#include "code/blob_cache.h"

#include <search.h>

#include "base/blob.h"
#include "base/hash.h"

/*
 * Hashes on first use: most blobs differ in size, and so need never be read. A blob that cannot be
 * mapped gets its serial as its hash, and equals no other.
 */
static uint64_t hash_of(struct cached_blob *blob)
{
	scoped(blob_unmap) struct cursor bytes = { 0 };

	if (!blob->hash)
		blob->hash = blob_map(blob->fd, &bytes) ? blob->serial
							: hash_bytes(bytes.data, bytes.size) | 1;
	return blob->hash;
}

static bool are_equal(int a_fd, int b_fd)
{
	scoped(blob_unmap) struct cursor a = { 0 }, b = { 0 };

	return !blob_map(a_fd, &a) && !blob_map(b_fd, &b) && a.size &&
	       memcmp(a.data, b.data, a.size) == 0;
}

static int compare_blobs(const void *a, const void *b)
{
	struct cached_blob *x = (void *)a, *y = (void *)b;

	if (x == y || x->size != y->size)
		return COMPARE(x->size, y->size);
	if (hash_of(x) != hash_of(y))
		return COMPARE(x->hash, y->hash);
	/* Two that are both in the tree are never equal. */
	return !x->users && are_equal(x->fd, y->fd) ? 0 : COMPARE(x->serial, y->serial);
}

struct cached_blob *blob_cache_add(struct blob_cache *cache, int fd)
{
	struct cached_blob *added, **found;

	if (fd < 0)
		return NULL;
	added = mem_zalloc(sizeof(*added));
	*added = (struct cached_blob){ fd, blob_size(fd), ++cache->last_serial };
	found = tsearch(added, &cache->tree, compare_blobs);
	if (!found)
		mem_exhausted();
	if (*found == added) {
		cache->count++;
		cache->bytes += added->size;
		cache->page_bytes += ROUND_UP(added->size, (size_t)getpagesize());
	} else {
		close(fd);
		free(added);
	}
	(*found)->users++;
	return *found;
}

void blob_cache_release(struct blob_cache *cache, struct cached_blob **pointer)
{
	struct cached_blob *blob = take(*pointer);

	if (!blob)
		return;
	if (blob->users > 1) {
		blob->users--;
		return;
	}
	tdelete(blob, &cache->tree, compare_blobs);
	cache->count--;
	cache->bytes -= blob->size;
	cache->page_bytes -= ROUND_UP(blob->size, (size_t)getpagesize());
	close(blob->fd);
	free(blob);
}
