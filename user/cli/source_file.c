#include "cli/source_file.h"

#include <errno.h>
#include <fts.h>

#include "base/io.h"
#include "base/text.h"
#include "format/frame_guess.h"

#define MAX_SOURCE_BYTES (16 << 20)
#define MAX_SEARCHED_FILES 200000

static void split_lines(struct source_file *file)
{
	char *text = file->text.items, *end = text + file->text.count;

	for (char *line = text, *line_end; line < end; line = line_end + 1) {
		line_end = memchr(line, '\n', end - line) ?: end;
		vec_push(&file->line_starts, line - text);
		*line_end = '\0';
		if (line_end > line && line_end[-1] == '\r')
			line_end[-1] = '\0';
	}
}

/* Takes the path. */
static bool try_path(struct source_file *file, char *path)
{
	scoped(close_p) int fd = io_open_regular(path);
	int err = fd < 0 ? fd : io_read_all(fd, MAX_SOURCE_BYTES, &file->text);

	if (!err) {
		file->path = path;
		split_lines(file);
		return true;
	}
	if (err == -ENOENT || err == -ENOTDIR) {
		vec_push(&file->looked_at, path);
		return false;
	}
	vec_push(&file->looked_at, mem_format("%s (%s)", path,
					      err == -ENOEXEC ? "not a regular file"
					      : err == -EFBIG ? "over the limit of 16 MiB"
							      : strerror(-err)));
	free(path);
	return false;
}

static bool try_endings(struct source_file *file, const char *directory, const char *path)
{
	for (const char *rest = path; rest; rest = strchr(rest, '/')) {
		rest += strspn(rest, "/");
		if (try_path(file, mem_format("%s/%s", directory, rest)))
			return true;
	}
	return false;
}

/* "/com/shop/Cart.java" for the method com.shop.Cart.total in Cart.java. The caller frees it. */
static char *ending_by_package(const char *path, const char *function)
{
	scoped(free_p) char *package = mem_format("/%s", function);

	for (int i = 0; i < 2; i++)
		*(strrchr(package, '.') ?: package) = '\0';
	for (char *dot = package; (dot = strchr(dot, '.'));)
		*dot = '/';
	return mem_format("%s/%s", package, path);
}

/* Of several files with the name, none is taken: another's lines would be worse than none. */
static bool search_below(struct source_file *file, const char *directory, const char *ending)
{
	FTS *tree = fts_open((char *[]){ (char *)directory, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	scoped(free_p) char *found = NULL;
	size_t nr_seen = 0, nr_found = 0;

	for (FTSENT *entry; tree && nr_seen <= MAX_SEARCHED_FILES && (entry = fts_read(tree));
	     nr_seen++) {
		if (entry->fts_info == FTS_D && entry->fts_level && *entry->fts_name == '.')
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F && text_ends_with(entry->fts_path, ending) &&
			 !nr_found++)
			found = mem_strdup(entry->fts_path);
	}
	if (tree)
		fts_close(tree);
	if (nr_found == 1 && nr_seen <= MAX_SEARCHED_FILES)
		return try_path(file, take(found));
	vec_push(&file->looked_at,
		 mem_format("%s/**%s%s", directory, ending,
			    nr_found > 1 ? " (several files; give the directory of the right one)"
			    : nr_seen > MAX_SEARCHED_FILES
				    ? " (too many files to search; give a directory further down)"
				    : ""));
	return false;
}

/* `expected` is the path, or for Java what its package makes of it. */
static void look_for(struct source_file *file, const char *expected, const char *path,
		     const word_vec *directories)
{
	scoped(free_p) char *by_name = mem_format("/%s", text_base_name(path));
	bool has_package = expected != path && strcmp(expected, by_name) != 0;

	vec_for_each(directory, directories)
		if (try_endings(file, *directory, expected))
			return;
	if (try_path(file, mem_strdup(path)))
		return;
	vec_for_each(directory, directories)
		if (has_package && search_below(file, *directory, expected))
			return;
	vec_for_each(directory, directories)
		if (search_below(file, *directory, by_name))
			return;
}

/* Only the last directory counts, as a tree may be checked out anywhere. */
static bool is_in_other_directory(const char *found, const char *expected)
{
	const char *slash = strrchr(expected, '/');
	const char *before = slash ? memrchr(expected, '/', slash - expected) : NULL;
	const char *parent = before ? before + 1 : expected;
	scoped(free_p) char *whole = realpath(found, NULL);
	scoped(free_p) char *ending = mem_format("/%s", parent);

	return slash && slash > parent && *parent != '.' && !text_ends_with(found, ending) &&
	       whole && !text_ends_with(whole, ending);
}

struct source_file source_file_find(const char *path, const char *function,
				    const word_vec *directories)
{
	bool is_java = !strchr(path, '/') && frame_guess_language(path) == LANGUAGE_JAVA;
	scoped(free_p) char *by_package = is_java ? ending_by_package(path, function) : NULL;
	struct source_file file = { 0 };

	look_for(&file, by_package ?: path, path, directories);
	file.may_be_namesake = file.path && strcmp(file.path, path) != 0 &&
			       is_in_other_directory(file.path, by_package ?: path);
	return file;
}

void source_file_free(struct source_file *file)
{
	free(file->path);
	vec_free(&file->text);
	vec_free(&file->line_starts);
	vec_for_each(tried, &file->looked_at)
		free(*tried);
	vec_free(&file->looked_at);
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
	return line && line <= file->line_starts.count
		       ? file->text.items + file->line_starts.items[line - 1]
		       : NULL;
}
