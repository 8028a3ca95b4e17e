#include "history/reader.h"

#include <errno.h>
#include <fcntl.h>

void history_reader_free(struct history_reader *reader)
{
	for (size_t i = 0; i < MAX_OPEN_PACKS; i++)
		pack_free(take(reader->packs[i].pack));
	vec_free(&reader->files);
	close_p(&reader->directory_fd);
}

int history_reader_list(struct history_reader *reader)
{
	return catalog_list_files(reader->directory_fd, &reader->files);
}

static int open_file(struct history_reader *reader, const struct history_file *file)
{
	int fd = openat(reader->directory_fd, catalog_file_name(file).text,
			O_RDONLY | O_NONBLOCK | O_CLOEXEC | (reader->is_daemon ? O_NOFOLLOW : 0));

	return fd < 0 ? -errno : fd;
}

static bool is_same_file(const struct history_file *a, const struct history_file *b)
{
	return stamp_is_same(&a->stamp, &b->stamp) && a->last_number == b->last_number &&
	       a->nr_packed == b->nr_packed;
}

/* As when intervals were restored beside their damaged pack, and then packed in other batches. */
static bool shares_numbers_with_another_pack(const struct history_reader *reader,
					     const struct history_file *pack)
{
	vec_for_each(other, &reader->files)
		if (other->nr_packed && !is_same_file(other, pack) &&
		    other->stamp.number <= pack->last_number &&
		    other->last_number >= pack->stamp.number)
			return true;
	return false;
}

/* Puts it in packs[0]. The one that was there stays open only if their times overlap. */
static int open_pack(struct history_reader *reader, struct history_file file)
{
	struct open_pack *first = &reader->packs[0], *second = &reader->packs[1], found = { file };
	int fd, err;

	reader->last = file;
	for (struct open_pack *each = first; each <= second && !found.pack; each++)
		if (is_same_file(&each->file, &file))
			found = (struct open_pack){ file, take(each->pack), each->is_last_resort };
	if (first->pack) {
		pack_free(second->pack);
		*second = *first;
		first->pack = NULL;
	}
	if (second->file.stamp.start_ms >= stamp_end_ms(&file.stamp) ||
	    stamp_end_ms(&second->file.stamp) <= file.stamp.start_ms)
		pack_free(take(second->pack));
	if (!found.pack) {
		fd = open_file(reader, &file);
		err = fd < 0 ? fd : pack_open(fd, &found.pack);
		if (err)
			return err;
		found.pack->holds_one_block = reader->is_daemon;
		found.is_last_resort = shares_numbers_with_another_pack(reader, &file) &&
				       pack_verify(found.pack) != 0;
	}
	*first = found;
	return 0;
}

static int read_from_pack(struct history_reader *reader, const struct history_file *file,
			  const struct interval_stamp *stamp, bool takes_any,
			  struct interval *interval)
{
	int err = history_file_may_hold(file, stamp) ? open_pack(reader, *file) : -ENOENT, fd;

	if (!err && reader->packs[0].is_last_resort && !takes_any)
		return -EBADMSG;
	err = err ?: pack_read_interval(reader->packs[0].pack, stamp, interval);
	if (err)
		return err;
	fd = fcntl(reader->packs[0].pack->fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int search_packs(struct history_reader *reader, const struct interval_stamp *stamp,
			bool takes_any, struct interval *interval)
{
	int fd = read_from_pack(reader, &reader->packs[0].file, stamp, takes_any, interval);

	for (size_t i = 0; i < reader->files.count && fd < 0; i++) {
		int other =
			read_from_pack(reader, &reader->files.items[i], stamp, takes_any, interval);

		fd = other == -ENOENT ? fd : other;
	}
	return fd;
}

static int read_packed(struct history_reader *reader, const struct interval_stamp *stamp,
		       struct interval *interval)
{
	int fd = search_packs(reader, stamp, false, interval);

	return fd >= 0 || fd == -ENOENT ? fd : search_packs(reader, stamp, true, interval);
}

static int read_loose(struct history_reader *reader, const struct interval_stamp *stamp,
		      struct interval *interval)
{
	struct history_file file = history_file_of(stamp);
	scoped(close_p) int fd = open_file(reader, &file);
	int err = fd < 0 ? fd : interval_read_index(interval, fd);

	reader->last = file;
	interval->stamp = *stamp;
	return err ?: take_fd(&fd);
}

int history_reader_read(struct history_reader *reader, const struct interval_stamp *stamp,
			struct interval *interval)
{
	int loose = read_loose(reader, stamp, interval), packed;

	if (loose != -ENOENT && loose != -EBADMSG)
		return loose;
	packed = read_packed(reader, stamp, interval);
	/* It may have been packed since the listing. */
	if (packed == -ENOENT && loose == -ENOENT)
		packed = history_reader_list(reader) ?: read_packed(reader, stamp, interval);
	return packed == -ENOENT ? loose : packed;
}

static bool overlaps(const struct history_walk *walk, const struct interval_stamp *stamp)
{
	return stamp_end_ms(stamp) > walk->since_ms &&
	       stamp->start_ms < MAX(walk->until_ms, walk->since_ms + 1);
}

/* No interval of the file comes before one that starts at this time. */
static uint64_t first_start_ms(const struct history_walk *walk, const struct history_file *file)
{
	return walk->is_backwards && file->nr_packed ? stamp_end_ms(&file->stamp)
						     : file->stamp.start_ms;
}

/* What comes next is to be last. */
static int in_turn(const struct history_walk *walk, int order_of_time)
{
	return walk->is_backwards ? order_of_time : -order_of_time;
}

static int compare_files(const void *a, const void *b, void *walk)
{
	return in_turn(walk, COMPARE(first_start_ms(walk, a), first_start_ms(walk, b)));
}

static int compare_stamps(const void *a, const void *b, void *walk)
{
	const struct interval_stamp *x = a, *y = b;

	return in_turn(walk, COMPARE(x->start_ms, y->start_ms)
				     ?: COMPARE(x->number, y->number)
						?: COMPARE(x->duration_ms, y->duration_ms));
}

struct history_walk history_walk_new(struct history_reader *reader, uint64_t since_ms,
				     uint64_t until_ms, bool is_backwards)
{
	struct history_walk walk = { reader, since_ms, until_ms, is_backwards };

	vec_for_each(file, &reader->files)
		if (overlaps(&walk, &file->stamp))
			vec_push(&walk.files, *file);
	vec_sort_with(&walk.files, compare_files, &walk);
	return walk;
}

void history_walk_add(struct history_walk *walk, struct interval_stamp stamp)
{
	vec_push(&walk->stamps, stamp);
}

void history_walk_free(struct history_walk *walk)
{
	vec_free(&walk->files);
	vec_free(&walk->stamps);
}

static int add_stamps(struct history_reader *reader, struct history_file file, stamp_vec *stamps)
{
	int err = file.nr_packed ? open_pack(reader, file) : 0;

	if (!file.nr_packed)
		vec_push(stamps, file.stamp);
	if (err || !file.nr_packed)
		return err;
	vec_for_each(interval, &reader->packs[0].pack->index.intervals) {
		struct interval_stamp stamp = interval->stamp;

		stamp.is_wall = file.stamp.is_wall;
		if (!history_file_may_hold(&file, &stamp)) /* it has been given another's name */
			return -EBADMSG;
		vec_push(stamps, stamp);
	}
	return 0;
}

static bool must_look_further(const struct history_walk *walk)
{
	return walk->files.count &&
	       (!walk->stamps.count ||
		in_turn(walk, COMPARE(first_start_ms(walk, vec_last(&walk->files)),
				      vec_last(&walk->stamps)->start_ms)) >= 0);
}

int history_walk_next(struct history_walk *walk, struct interval_stamp *ret)
{
	stamp_vec *stamps = &walk->stamps;

	do {
		while (must_look_further(walk)) {
			int err = add_stamps(walk->reader, walk->files.items[--walk->files.count],
					     stamps);

			vec_sort_with(stamps, compare_stamps, walk);
			if (err)
				return err;
		}
		if (!stamps->count)
			return 0;
		*ret = stamps->items[--stamps->count];
		while (stamps->count && stamp_is_same(vec_last(stamps), ret) &&
		       vec_last(stamps)->is_wall == ret->is_wall)
			stamps->count--;
	} while (!overlaps(walk, ret));
	return 1;
}

static int compare_numbers(const void *a, const void *b)
{
	const struct interval_stamp *x = a, *y = b;

	return COMPARE(x->number, y->number) ?: COMPARE(x->start_ms, y->start_ms);
}

void history_reader_list_from(struct history_reader *reader, uint64_t number, stamp_vec *stamps)
{
	scoped(vec_free) stamp_vec all = { 0 };

	vec_for_each(file, &reader->files)
		if (file->last_number >= number)
			add_stamps(reader, *file, &all);
	vec_sort(&all, compare_numbers);
	stamps->count = 0;
	vec_for_each(stamp, &all)
		if (stamp->number >= number &&
		    (!stamps->count || !stamp_is_same(vec_last(stamps), stamp)))
			vec_push(stamps, *stamp);
}
