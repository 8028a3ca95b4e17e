#include "perf_data/mapped_files.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_append.h"
#include "perf_data/dates.h"
#include "workers/recorded_file.h"

#define MAX_LISTED_FILES 4
#define DELETED " (deleted)"

struct mapped_file {
	struct mapped_key {
		uint64_t inode;
		uint32_t device;
		uint32_t generation;
		uint32_t path;
		struct build_id build_id; /* as the mapping gave it */
		bool is_32_bit_vdso;
		uint8_t padding[2];
	} key;
	uint64_t first_mapped_ns;
	uint64_t code_id; /* 0 until it is needed */
	bool has_build_id;
	/* With another file, from which perf may have taken the path's build ID. */
	bool shares_path;
};
_Static_assert(sizeof(struct mapped_key) == 64, "no padding");

void mapped_files_init(struct mapped_files *files, const struct header *header,
		       struct recorded_files *recorded)
{
	*files = (struct mapped_files){ header, recorded, MAP_OF(struct mapped_file, key) };
	string_pool_init(&files->paths);
}

void mapped_files_free(struct mapped_files *files)
{
	map_free(&files->files);
	string_pool_free(&files->paths);
	vec_free(&files->latest);
}

bool mapped_is_generated(const char *path)
{
	static const char *const beginnings[] = {
		"//anon",    "[anon", "[heap]",		"[stack",
		"/dev/zero", "/SYSV", "/anon_hugepage", "/memfd:"
	};

	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (text_after(path, beginnings[i]))
			return true;
	return !*path || (text_after(path, "/tmp/perf-") && text_ends_with(path, ".map"));
}

static const char *path_of(const struct mapped_files *files, const struct mapped_file *file)
{
	return string_pool_get(&files->paths, file->key.path);
}

static void doubt_build_id(struct mapped_files *files, struct mapped_file *file)
{
	if (file->key.build_id.text[0])
		return;
	file->shares_path = true;
	if (file->code_id && file->has_build_id)
		recorded_files_disown(files->recorded, file->code_id);
	file->has_build_id = false;
}

/*
 * The header's build IDs are those of the files that were at the paths when perf had finished. That
 * is the later of two on one device, and either of two on different ones, as in containers.
 */
static void note_same_path(struct mapped_files *files, struct mapped_file *old,
			   struct mapped_file *new)
{
	/* What perf has read from /proc has no generation, and may have an overlay's numbers. */
	bool is_same_inode = (uint32_t)old->key.inode == (uint32_t) new->key.inode;
	bool is_elsewhere = old->key.device != new->key.device;

	if (is_same_inode && (is_elsewhere || !old->key.generation || !new->key.generation)) {
		new->shares_path = old->shares_path;
		return;
	}
	doubt_build_id(files, old);
	if (is_elsewhere)
		doubt_build_id(files, new);
}

uint32_t mapped_files_add(struct mapped_files *files, const struct recorded_mapping *mapping,
			  uint64_t time_ns)
{
	const struct maps_line *line = &mapping->line;
	scoped(free_p) char *path = mem_format("%.*s", MAX_PATH_BYTES, line->path);
	struct mapped_key key = {
		line->inode,	     line->device,
		mapping->generation, string_pool_add(&files->paths, path),
		mapping->build_id,   strcmp(path, RECORDED_VDSO) == 0 && line->end <= UINT32_MAX
	};
	bool is_new;
	struct mapped_file *file = map_insert(&files->files, &key, &is_new);
	uint32_t index = map_index(&files->files, file);

	if (!is_new)
		return index + 1;
	file->first_mapped_ns = time_ns;
	if (key.path == files->latest.count)
		vec_push(&files->latest, index);
	else
		note_same_path(files, map_at(&files->files, files->latest.items[key.path]), file);
	files->latest.items[key.path] = index;
	return index < MAX_MAPPED_FILES ? index + 1 : 0;
}

static bool changed_while_recording(const struct header *header, const struct mapped_file *file,
				    const struct statx *status)
{
	uint64_t changed_ns = MAX(file_time_ns(status->stx_mtime), file_birth_ns(status));

	return changed_ns > dates_latest_ns(header, file->first_mapped_ns) &&
	       changed_ns < dates_latest_ns(header, header->last_ns) - clock_tick_ns();
}

static bool read_status(int fd, struct statx *ret)
{
	return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, ret) == 0;
}

static bool is_mapped_inode(const struct mapped_file *file, int fd)
{
	return recorded_is_inode(fd, file->key.device, file->key.inode, file->key.generation);
}

/*
 * Whether the header's build ID may be that of a file which took this one's place while perf ran,
 * or which hid behind it while its container was there. Only the machine that recorded can tell.
 */
static bool has_build_id_of_another(struct mapped_files *files, const struct mapped_file *file)
{
	const struct header *header = files->header;
	scoped(close_p) int at_path = -1, found = -1;
	struct statx status, found_status;
	bool is_there;

	if (!file->key.inode || !header_may_be_local(header))
		return false;
	at_path = io_open_regular(path_of(files, file));
	is_there = read_status(at_path, &status);
	if (is_there && changed_while_recording(header, file, &status))
		return true;
	if (is_there && is_mapped_inode(file, at_path))
		return false;
	found = recorded_files_open(files->recorded, file->code_id);
	if (!read_status(found, &found_status) || is_mapped_inode(file, found))
		return false;
	if (is_there && found_status.stx_ino == status.stx_ino)
		return file_birth_ns(&status) < dates_latest_ns(header, header->last_ns);
	/* What perf keeps in ~/.debug is a link to the file that it saw, if it can be. */
	return changed_while_recording(header, file, &found_status);
}

static struct build_id build_id_of(const struct mapped_files *files, const struct mapped_file *file)
{
	if (file->key.build_id.text[0] || file->shares_path)
		return file->key.build_id;
	return header_build_id(files->header,
			       file->key.is_32_bit_vdso ? "[vdso32]" : path_of(files, file));
}

bool mapped_files_is_unknown_vdso(const struct mapped_files *files, uint32_t number)
{
	const struct mapped_file *file = map_at(&files->files, number - 1);

	return !file->code_id && !file->key.is_32_bit_vdso &&
	       strcmp(path_of(files, file), RECORDED_VDSO) == 0 &&
	       !build_id_of(files, file).text[0];
}

void mapped_files_take_own_vdso(struct mapped_files *files, uint32_t number)
{
	struct mapped_file *file = map_at(&files->files, number - 1);

	file->code_id = recorded_files_add(
		files->recorded, &(struct recorded_file){ RECORDED_VDSO, "", .is_own_vdso = true });
}

static void add_recorded_file(struct mapped_files *files, struct mapped_file *file,
			      struct build_id id)
{
	scoped(free_p) char *path = mem_strdup(path_of(files, file));
	struct recorded_file wanted;

	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	wanted = (struct recorded_file){ path, id.text };
	file->has_build_id = id.text[0];
	if (!file->has_build_id && header_may_be_local(files->header)) {
		wanted.inode = file->key.inode;
		wanted.device = file->key.device;
		wanted.generation = file->key.generation;
		wanted.unchanged_since_ns = dates_latest_ns(files->header, file->first_mapped_ns);
	}
	file->code_id = recorded_files_add(files->recorded, &wanted);
}

uint64_t mapped_files_code_id(struct mapped_files *files, uint32_t number)
{
	struct mapped_file *file = map_at(&files->files, number - 1);

	if (file->code_id)
		return file->code_id;
	add_recorded_file(files, file, build_id_of(files, file));
	if (file->has_build_id && !file->key.build_id.text[0] &&
	    has_build_id_of_another(files, file)) {
		file->shares_path = true;
		add_recorded_file(files, file, (struct build_id){ "" });
	}
	return file->code_id;
}

enum problem {
	PROBLEM_NONE,
	PROBLEM_NOT_FOUND,
	PROBLEM_NO_BUILD_ID,
	PROBLEM_SHARED_PATH,
	PROBLEM_UNSURE,
	NR_PROBLEMS
};

/* Whether the file was last written too near its mapping to tell which came first. */
static bool may_be_overwritten(const struct mapped_files *files, const struct mapped_file *file)
{
	const struct header *header = files->header;
	uint64_t changed_ns;
	struct stat status;

	if (file->key.build_id.text[0] || !file->key.inode || !header_may_be_local(header) ||
	    stat(path_of(files, file), &status))
		return false;
	changed_ns = recorded_change_ns(&status);
	if (changed_ns <= dates_earliest_ns(header, file->first_mapped_ns))
		return false;
	return !file->has_build_id ||
	       (dates_are_close(header) &&
		changed_ns < dates_latest_ns(header, header->last_ns) - clock_tick_ns());
}

static enum problem problem_of(const struct mapped_files *files, const struct mapped_file *file)
{
	const struct code_file *code =
		code_files_find(recorded_files_code(files->recorded), file->code_id);

	if (!code)
		return PROBLEM_NONE;
	if (code->life.trouble != TROUBLE_NOT_AS_RECORDED)
		return may_be_overwritten(files, file) ? PROBLEM_UNSURE : PROBLEM_NONE;
	if (file->has_build_id)
		return PROBLEM_NOT_FOUND;
	return file->shares_path && header_build_id(files->header, path_of(files, file)).text[0]
		       ? PROBLEM_SHARED_PATH
		       : PROBLEM_NO_BUILD_ID;
}

/* "a, b and 3 more", or empty. The caller frees it. */
static char *list_files(const struct mapped_files *files, enum problem problem)
{
	scoped(free_p) bool *is_listed = mem_zalloc(files->latest.count + 1);
	char_vec list = { 0 };
	size_t count = 0;

	map_for_each(const struct mapped_file, file, &files->files) {
		if (is_listed[file->key.path] || problem_of(files, file) != problem)
			continue;
		is_listed[file->key.path] = true;
		if (count++ < MAX_LISTED_FILES)
			text_append(&list, "%s%s", list.count ? ", " : "", path_of(files, file));
	}
	if (count > MAX_LISTED_FILES)
		text_append(&list, " and %zu more", count - MAX_LISTED_FILES);
	return text_take(&list);
}

void mapped_files_warn(const struct mapped_files *files, const char *name)
{
	static const struct {
		const char *before, *after;
	} texts[] = {
		[PROBLEM_NOT_FOUND] = { "no names for",
					"no file here has the build ID; unpack what `perf archive` makes into ~/.debug, or give --debug-dir or --debuginfod" },
		[PROBLEM_NO_BUILD_ID] = { "no names for",
					  "no build ID was recorded and the same file is not here; record with --buildid-mmap" },
		[PROBLEM_SHARED_PATH] = { "no names for",
					  "perf may have taken the build ID from another file at that path; record with --buildid-mmap" },
		[PROBLEM_UNSURE] = { "names may be wrong for",
				     "it may have been overwritten after it was mapped; record with --buildid-mmap" },
	};

	for (enum problem problem = PROBLEM_NONE + 1; problem < NR_PROBLEMS; problem++) {
		scoped(free_p) char *list = list_files(files, problem);

		if (*list)
			log_warning("%s: %s %s, as %s", name, texts[problem].before, list,
				    texts[problem].after);
	}
}
