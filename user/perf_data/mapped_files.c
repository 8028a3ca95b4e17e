#include "perf_data/mapped_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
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
	bool was_replaced;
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

/* The header's build IDs are those of the files that were at the paths when perf had finished. */
static void note_replacement(struct mapped_files *files, struct mapped_file *old,
			     const struct mapped_file *new)
{
	/* A mapping that perf has read from /proc has no generation. */
	if (old->key.build_id.text[0] || old->key.device != new->key.device ||
	    (old->key.inode == new->key.inode && (!old->key.generation || !new->key.generation)))
		return;
	old->was_replaced = true;
	if (old->code_id && old->has_build_id)
		recorded_files_disown(files->recorded, old->code_id);
	old->has_build_id = false;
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
		note_replacement(files, map_at(&files->files, files->latest.items[key.path]), file);
	files->latest.items[key.path] = index;
	return index < MAX_MAPPED_FILES ? index + 1 : 0;
}

/* As when it was built again while perf ran. Only the machine that recorded can tell. */
static bool changed_while_recording(const struct mapped_files *files,
				    const struct mapped_file *file)
{
	const struct header *header = files->header;
	struct statx status;
	uint64_t changed_ns;

	if (!header->written_wall_ns || !header_may_be_local(header) ||
	    statx(AT_FDCWD, path_of(files, file), 0, STATX_MTIME | STATX_BTIME, &status))
		return false;
	changed_ns = MAX(file_time_ns(status.stx_mtime),
			 status.stx_mask & STATX_BTIME ? file_time_ns(status.stx_btime) : 0);
	return changed_ns > header_latest_wall_ns(header, file->first_mapped_ns) &&
	       changed_ns < header_latest_wall_ns(header, header->last_ns) - clock_tick_ns();
}

static struct build_id build_id_of(const struct mapped_files *files, const struct mapped_file *file)
{
	if (file->key.build_id.text[0] || file->was_replaced)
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

uint64_t mapped_files_code_id(struct mapped_files *files, uint32_t number)
{
	struct mapped_file *file = map_at(&files->files, number - 1);
	scoped(free_p) char *path = NULL;
	struct recorded_file wanted;
	struct build_id id;

	if (file->code_id)
		return file->code_id;
	id = build_id_of(files, file);
	if (id.text[0] && !file->key.build_id.text[0] && changed_while_recording(files, file))
		id.text[0] = '\0';
	path = mem_strdup(path_of(files, file));
	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	wanted = (struct recorded_file){ path, id.text };
	file->has_build_id = id.text[0];
	if (!file->has_build_id && header_may_be_local(files->header)) {
		wanted.inode = file->key.inode;
		wanted.device = file->key.device;
		wanted.generation = file->key.generation;
		wanted.unchanged_since_ns =
			header_latest_wall_ns(files->header, file->first_mapped_ns);
	}
	file->code_id = recorded_files_add(files->recorded, &wanted);
	return file->code_id;
}

/* "a, b and 3 more", or empty. The caller frees it. */
static char *list_missing(const struct mapped_files *files, bool with_build_id)
{
	scoped(free_p) bool *is_listed = mem_zalloc(files->latest.count + 1);
	scoped(free_p) char *list = mem_strdup("");
	size_t count = 0;

	map_for_each(const struct mapped_file, file, &files->files) {
		const struct code_file *code =
			code_files_find(recorded_files_code(files->recorded), file->code_id);
		scoped(free_p) char *so_far = NULL;

		if (!code || code->life.trouble != TROUBLE_NOT_AS_RECORDED ||
		    file->has_build_id != with_build_id || is_listed[file->key.path])
			continue;
		is_listed[file->key.path] = true;
		if (count++ >= MAX_LISTED_FILES)
			continue;
		so_far = list;
		list = mem_format("%s%s%s", so_far, *so_far ? ", " : "", code->path);
	}
	return count > MAX_LISTED_FILES
		       ? mem_format("%s and %zu more", list, count - MAX_LISTED_FILES)
		       : take(list);
}

void mapped_files_warn(const struct mapped_files *files, const char *name)
{
	scoped(free_p) char *known = list_missing(files, true);
	scoped(free_p) char *unknown = list_missing(files, false);

	if (*known)
		log_warning(
			"%s: no names for %s, as no file here has the build ID; unpack what `perf archive` makes into ~/.debug, or give --debug-dir or --debuginfod",
			name, known);
	if (*unknown)
		log_warning(
			"%s: no names for %s, as no build ID was recorded and the same file is not here; record with --buildid-mmap",
			name, unknown);
}
