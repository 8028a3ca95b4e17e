#include "elf/debug_file.h"

#include "base/blob.h"
#include "base/io.h"
#include "base/text.h"
#include "elf/debug_match.h"
#include "elf/section.h"

#define MAX_LINK_BYTES 8192
#define FULL_WORTH 4

struct choice {
	struct elf_file *file;
	const char *path;
	enum debug_match match;
	int worth;
};

static bool is_readable(const struct elf_file *elf, const struct elf_section *section)
{
	return section && section->file_off <= elf->size &&
	       section->size <= elf->size - section->file_off;
}

/*
 * How much a file offers: 2 for DWARF, 1 for symbols, and 1 for having tried to hold either. So a
 * damaged file never hides a sound one, but is chosen, and reported, if there is no other.
 */
static int worth_of(const struct elf_file *candidate, const struct elf_file *program)
{
	const struct elf_section *symbols = elf_find_section(candidate, ".symtab");
	const struct elf_section *dwarf = section_find_debug(candidate, "info");

	/* The search may come upon the program itself. */
	if (candidate->size == program->size)
		return 0;
	return (symbols || dwarf || candidate->damage) +
	       (symbols && is_readable(candidate, symbols) &&
		symbols->link < candidate->sections.count &&
		candidate->sections.items[symbols->link].type == SHT_STRTAB) +
	       2 * is_readable(candidate, dwarf);
}

/* The fuller file wins, and then the surer. One that is rejected loses to any that is not. */
static bool is_better(const struct choice *new, const struct choice *old)
{
	if (new->match < MATCH_PLAUSIBLE || old->match < MATCH_PLAUSIBLE)
		return (COMPARE(new->match, old->match) ?: COMPARE(new->worth, old->worth)) > 0;
	return (COMPARE(new->worth, old->worth) ?: COMPARE(new->match, old->match)) > 0;
}

/* The result has no path if nothing was found, and may be a file that is not to be accepted. */
static struct choice choose(struct debug_identity *identity, const struct debug_search *search,
			    const debug_path_vec *paths)
{
	enum debug_match surest = identity->has_crc ? MATCH_EXACT : MATCH_PLAUSIBLE;
	struct choice best = { 0 };

	vec_for_each(path, paths) {
		scoped(elf_file_free_p) struct elf_file *candidate = NULL;
		struct choice choice = { .path = path->text, .match = surest };

		if (debug_path_open(search, path, &candidate))
			continue;
		choice.worth = worth_of(candidate, identity->program);
		/* Comparing is costly, so first ask whether the file could win at all. */
		if (!choice.worth || !is_better(&choice, &best))
			continue;
		choice.match = debug_match(identity, candidate);
		if (!is_better(&choice, &best))
			continue;
		elf_file_free(best.file);
		best = choice;
		best.file = take(candidate);
		if (best.worth == FULL_WORTH && best.match == surest)
			break;
	}
	return best;
}

static struct cursor read_link(struct elf_file *elf, const char *section_name, byte_vec *bytes)
{
	const struct elf_section *section = elf_find_section(elf, section_name);

	bytes->count = 0;
	if (section && section_size(elf, section) <= MAX_LINK_BYTES)
		section_read(elf, section, bytes);
	return cursor_over(bytes);
}

struct elf_file *debug_file_find(struct elf_file *elf, const struct debug_search *search)
{
	scoped(free_p) char *usual_name = mem_format("%s.debug", text_base_name(search->path));
	scoped(vec_free) byte_vec bytes = { 0 }, build_id = elf_build_id(elf);
	scoped(debug_paths_free) debug_path_vec paths = { 0 };
	struct cursor link = read_link(elf, ".gnu_debuglink", &bytes);
	const char *name = text_base_name(cursor_string(&link));
	struct debug_identity identity = { elf, build_id };
	struct choice best;

	cursor_take(&link, -link.at % 4);
	identity.crc = cursor_u32(&link);
	identity.has_crc = !cursor_failed(&link);
	if ((elf_find_section(elf, ".symtab") && section_find_debug(elf, "info")) ||
	    (!identity.has_crc && !build_id.count))
		return NULL;
	paths = debug_paths_of_debug_file(search, &build_id, identity.has_crc ? name : usual_name);
	best = choose(&identity, search, &paths);
	if (!best.file || best.match >= MATCH_PLAUSIBLE)
		return best.file;
	elf_warn(elf, "the debug file %.48s is not used, as %s; supply the one from this build",
		 text_base_name(best.path), debug_match_describe(best.match));
	elf_file_free(best.file);
	return NULL;
}

/* The strings are views of `bytes`. */
struct supplement_link {
	const char *name;
	struct cursor id;
};

/* DWARF 5, section 7.3.6. The supplement has the same section, with the same ID and no name. */
static struct supplement_link read_standard_link(struct elf_file *elf, byte_vec *bytes)
{
	struct cursor c = read_link(elf, ".debug_sup", bytes);
	struct supplement_link link;

	cursor_take(&c, 3); /* the version, and whether this is the supplement */
	link.name = cursor_string(&c);
	link.id = cursor_slice(&c, cursor_uleb(&c));
	return link;
}

static struct supplement_link read_supplement_link(struct elf_file *holder, byte_vec *bytes)
{
	struct cursor c = read_link(holder, ".gnu_debugaltlink", bytes);
	struct supplement_link link = { .name = cursor_string(&c) };

	link.id = cursor_slice(&c, cursor_left(&c));
	return link.id.size ? link : read_standard_link(holder, bytes);
}

static bool is_supplement(struct elf_file *candidate, const byte_vec *id)
{
	scoped(vec_free) byte_vec bytes = { 0 }, build_id = elf_build_id(candidate);
	struct supplement_link own = read_standard_link(candidate, &bytes);
	struct cursor found = own.id.size && !*own.name ? own.id : cursor_over(&build_id);

	return found.size == id->count && memcmp(found.data, id->items, id->count) == 0;
}

struct elf_file *debug_file_find_supplement(struct elf_file *program, struct elf_file *holder,
					    const struct debug_search *search)
{
	scoped(debug_paths_free) debug_path_vec paths = { 0 };
	scoped(vec_free) byte_vec bytes = { 0 }, id = { 0 };
	struct supplement_link link = read_supplement_link(holder, &bytes);
	const char *problem = "was not found; put it in a --debug-dir";
	scoped(free_p) char *holder_path = NULL;

	if (!link.id.size)
		return NULL;
	vec_append(&id, link.id.data, link.id.size);
	/* A relative name counts from where the holder really lies, after its links. */
	holder_path = io_path_of(holder->fd);
	paths = debug_paths_of_supplement(search, &id, holder_path, link.name);
	vec_for_each(path, &paths) {
		scoped(elf_file_free_p) struct elf_file *candidate = NULL;

		if (debug_path_open(search, path, &candidate))
			continue;
		if (is_supplement(candidate, &id))
			return take(candidate);
		problem = "is from another build";
	}
	program->missing_supplement.count = 0;
	vec_append(&program->missing_supplement, id.items, id.count);
	elf_warn(program, "it may lack inlined calls: its dwz file %.60s %s",
		 text_base_name(link.name), problem);
	return NULL;
}

struct elf_file *debug_file_embedded(struct elf_file *elf)
{
	const struct elf_section *section = elf_find_section(elf, ".gnu_debugdata");
	scoped(vec_free) byte_vec bytes = { 0 };
	struct elf_file *embedded = NULL;
	int fd;

	if (!section || section_read_xz(elf, section, &bytes))
		return NULL;
	fd = blob_from(bytes.items, bytes.count);
	if (fd < 0)
		elf->read_error = fd;
	else if (elf_file_open(fd, &embedded))
		elf_note_damage(elf, "its MiniDebugInfo is damaged");
	return embedded;
}
