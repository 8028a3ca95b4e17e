#include "render/split.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "profile/extract.h"
#include "render/html.h"

#define MAX_STEM_BYTES 200
#define INDEX_NAME "index.html"

typedef VEC(struct html_page) page_vec;

/*
 * No two names get the same file, and none leaves the directory: / becomes +, and what is not
 * plain becomes %XX. The caller frees it.
 */
static char *split_file_name(const char *name, const char *ending)
{
	scoped(vec_free) char_vec stem = { 0 };

	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		bool is_plain = isalnum(*at) || strchr(stem.count ? "_.-@" : "_", *at);
		char piece[4] = { (char)(*at == '/' ? '+' : *at) };

		if (!is_plain && *at != '/')
			snprintf(piece, sizeof(piece), "%%%02X", *at);
		vec_append(&stem, piece, strlen(piece));
	}
	vec_push(&stem, '\0');
	if (stem.count <= MAX_STEM_BYTES)
		return mem_format("%s%s", stem.items, ending);
	/* The same in every run. No name that is not cut has a ~. */
	return mem_format("%.*s~%08lx%s", MAX_STEM_BYTES, stem.items,
			  crc32(0, (const Bytef *)name, strlen(name)), ending);
}

int split_prepare(const char *directory)
{
	scoped(free_p) char *trial = mem_format("%s/trial", directory);
	scoped(output_free_p) struct output *output = NULL;

	if (mkdir(directory, 0777) && errno != EEXIST)
		return -errno;
	return output_open(trial, OUTPUT_NO_FOLLOW, &output);
}

/* Two cut names can be made to have one checksum. */
static char *choose_file_name(struct string_pool *taken, const char *name, enum format format)
{
	char *file_name = split_file_name(name, format_ending(format));

	for (int i = 2; string_pool_find(taken, file_name) != UINT32_MAX; i++) {
		scoped(free_p) char *ending = mem_format("~%d%s", i, format_ending(format));

		free(file_name);
		file_name = split_file_name(name, ending);
	}
	string_pool_add(taken, file_name);
	return file_name;
}

static int open_file(const char *directory, const char *file_name, struct output **output)
{
	scoped(free_p) char *path = mem_format("%s/%s", directory, file_name);

	return output_open(path, OUTPUT_NO_FOLLOW, output);
}

static int write_index(const struct recording *recording, const page_vec *pages,
		       const char *directory)
{
	scoped(output_free_p) struct output *output = NULL;
	int err = open_file(directory, INDEX_NAME, &output);

	if (err)
		return err;
	html_write_index(recording, pages->items, pages->count, output);
	return output_commit(output);
}

static void pages_free(page_vec *pages)
{
	vec_for_each(page, pages)
		free((char *)page->file_name);
	vec_free(pages);
}

int split_write(enum format format, const struct recording *recording,
		const struct text_options *options, const char *directory)
{
	scoped(extractor_free) struct extractor extractor = extractor_new(recording);
	const struct profile_links *links = &extractor.links;
	scoped(string_pool_free) struct string_pool taken;
	scoped(pages_free) page_vec pages = { 0 };
	int first_err = 0;

	string_pool_init(&taken);
	if (format == FORMAT_HTML)
		string_pool_add(&taken, INDEX_NAME);
	for (uint32_t top = links->first_child[PROFILE_ROOT]; top; top = links->next_sibling[top]) {
		scoped(recording_free) struct recording part = recording_extract(&extractor, top);
		char *file_name = choose_file_name(&taken, part.subject, format);
		scoped(output_free_p) struct output *output = NULL;
		int err = open_file(directory, file_name, &output);

		if (!err) {
			if (format == FORMAT_HTML)
				html_write_part(&part, INDEX_NAME, output);
			else
				format_write(format, &part, options, output);
			err = output_commit(output);
		}
		first_err = first_err ?: err;
		vec_push(&pages,
			 { profile_frame_name(recording->profile,
					      profile_node_at(recording->profile, top)->key.frame),
			   file_name, part.profile->samples,
			   part.baseline ? part.baseline->total : 0 });
	}
	if (format == FORMAT_HTML && !first_err)
		first_err = write_index(recording, &pages, directory);
	return first_err ?: (int)taken.by_hash.count;
}
