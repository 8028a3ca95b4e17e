#include "format/frame_guess.h"

#include <ctype.h>

#include "base/text.h"

#define ENDING_BYTES 4
#define MAX_LINE_DIGITS 9

void frame_guess_ending(const char *text, size_t *size, struct frame_info *info)
{
	const char *ending = *size > ENDING_BYTES ? text + *size - ENDING_BYTES : NULL;

	if (!ending || memcmp(ending, "_[", 2) != 0 || ending[3] != ']' ||
	    (ending[2] != 'i' && ending[2] != 'j' && ending[2] != 'k'))
		return;
	*size -= ENDING_BYTES;
	info->is_inlined = ending[2] == 'i';
	info->kind = ending[2] == 'k' ? FRAME_KERNEL : ending[2] == 'j' ? FRAME_JIT : FRAME_NATIVE;
}

#define LIST_ENDINGS(NAME, label, endings) [LANGUAGE_##NAME] = (endings),
static const char *const endings[NR_LANGUAGES] = { FOR_EACH_LANGUAGE(LIST_ENDINGS) };

enum language frame_guess_language(const char *path)
{
	const char *dot = strrchr(path, '.');

	if (text_after(path, "<frozen ") || text_after(path, "<string>") ||
	    text_after(path, "<stdin>"))
		return LANGUAGE_PYTHON;
	if (text_after(path, "node:"))
		return LANGUAGE_JAVASCRIPT;
	for (enum language language = 0; dot && language < NR_LANGUAGES; language++) {
		const char *found = endings[language] ? strstr(endings[language], dot) : NULL;

		if (found && found[strlen(dot)] == ' ')
			return language;
	}
	return LANGUAGE_UNKNOWN;
}

/* Cuts ":12" off the end, and returns the number; or 0, with nothing cut. */
static uint32_t cut_off_line(char *path)
{
	char *colon = strrchr(path, ':');
	size_t nr_digits = colon ? strspn(colon + 1, "0123456789") : 0;

	if (!nr_digits || nr_digits > MAX_LINE_DIGITS || colon == path || colon[1] == '0' ||
	    colon[1 + nr_digits])
		return 0;
	*colon = '\0';
	return strtoul(colon + 1, NULL, 10);
}

/* The " (" before the file. A name may have one too, and so may a directory. */
static char *find_opening(char *text)
{
	char *last = NULL;

	for (char *at = text + 1; (at = strstr(at, " (")); at++) {
		last = at;
		if (at[2] == '/')
			break;
	}
	return last;
}

bool frame_guess_cut_source(char *text, const char *source_path)
{
	size_t length = strlen(text), path_length = strlen(source_path);

	if (!text_ends_with(text, ")"))
		return false;
	for (char *at = text + 1; (at = strstr(at, " (")); at++) {
		size_t size = text + length - 1 - (at + 2);

		if (size && size <= path_length &&
		    memcmp(at + 2, source_path + path_length - size, size) == 0) {
			*at = '\0';
			return true;
		}
	}
	return false;
}

static bool may_be_script(const struct frame_info *info)
{
	return !strchr(text_base_name(info->source_path), '.') && !strpbrk(info->name, " :(");
}

/* `text` ends in a bracket, and is cut up. Leaves *info alone unless it has a source in it. */
static void take_apart(char *text, struct frame_info *info)
{
	char *opening = find_opening(text);
	struct frame_info parts = *info;

	if (!opening || strlen(opening) <= strlen(" ()"))
		return;
	opening[strlen(opening) - 1] = '\0';
	*opening = '\0';
	parts.name = text;
	parts.source_path = opening + 2;
	parts.line = cut_off_line(opening + 2);
	parts.language = frame_guess_language(parts.source_path);
	if (parts.line || parts.language != LANGUAGE_UNKNOWN || may_be_script(&parts))
		*info = parts;
}

/* Such as com.shop.Cart.total, which has no file to tell by. */
static bool is_java_method(const struct frame_info *info)
{
	return info->kind == FRAME_JIT && !info->source_path && strchr(info->name, '.') &&
	       !strpbrk(info->name, " :(");
}

/* Such as Shop.Cart.Total. In Java, packages and methods begin in lower case. */
static bool is_dotnet_method(const char *name)
{
	static const char *const special[] = { "get_", "set_", "op_", "ctor", "cctor", "<lambda" };
	const char *method = strrchr(name, '.') + 1;
	bool is_special = false;

	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		is_special |= !!text_after(method, special[i]);
	return isupper((uint8_t)*name) && (isupper((uint8_t)*method) || is_special);
}

/* Such as Array#each or IO::Buffer#size, which are built in, and so have no file either. */
static bool is_ruby_method(const struct frame_info *info)
{
	const char *end = info->name;

	while (isalnum((uint8_t)*end) || *end == '_' || *end == ':')
		end++;
	return info->kind == FRAME_NATIVE && !info->source_path && isupper((uint8_t)*info->name) &&
	       *end == '#' && end[1] && !strchr(end, ' ');
}

uint32_t frame_guess(struct profile *profile, const struct frame_info *info)
{
	char text[PROFILE_MAX_NAME_BYTES + 1];
	size_t length = strlen(info->name);
	struct frame_info parts = *info;

	if (info->kind != FRAME_GROUP && length < sizeof(text) && length &&
	    info->name[length - 1] == ')') {
		memcpy(text, info->name, length + 1);
		take_apart(text, &parts);
	}
	if (is_java_method(&parts))
		parts.language = is_dotnet_method(parts.name) ? LANGUAGE_DOTNET : LANGUAGE_JAVA;
	else if (is_ruby_method(&parts))
		parts.language = LANGUAGE_RUBY;
	profile->keeps.whole_paths |= parts.source_path && strchr(parts.source_path, '/');
	return profile_add_frame(profile, &parts);
}

/* The source of a frame that may be of a script, plus one; or else 0. */
static uint32_t doubtful_source(const struct profile *profile, uint32_t frame)
{
	struct frame_info info;

	if (profile_frame_at(profile, frame)->language != LANGUAGE_UNKNOWN)
		return 0;
	info = profile_frame_info(profile, frame);
	return info.kind == FRAME_NATIVE && !info.is_inlined && info.source_path &&
			       may_be_script(&info)
		       ? profile_frame_detail(profile, frame)->key.source
		       : 0;
}

/*
 * A file with no ending is Python if it has a <module> frame, which only Python has. A thread's
 * stack has no <module>, so a file also counts if Python code calls into it.
 */
void frame_guess_scripts(struct profile *profile)
{
	scoped(free_p) uint32_t *sources = NULL; /* by frame */
	scoped(free_p) bool *is_python = NULL;	 /* by source */

	map_for_each(const struct frame_detail, detail, &profile->details) {
		uint32_t source = doubtful_source(profile, detail->frame);

		if (!source)
			continue;
		sources = sources ?: mem_zalloc(profile->frames.count * sizeof(*sources));
		is_python = is_python ?: mem_zalloc(profile->names.by_hash.count + 1);
		sources[detail->frame] = source;
		is_python[source] |=
			strcmp(profile_frame_name(profile, detail->frame), "<module>") == 0;
	}
	if (!sources)
		return;
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		const struct profile_node *node = profile_node_at(profile, i);
		uint32_t caller = profile_node_at(profile, node->key.parent)->key.frame;

		if (sources[node->key.frame] && node->key.parent != PROFILE_ROOT)
			is_python[sources[node->key.frame]] |=
				profile_frame_at(profile, caller)->language == LANGUAGE_PYTHON;
	}
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		if (is_python[sources[frame]])
			profile_frame_at(profile, frame)->language = LANGUAGE_PYTHON;
}
