#include "format/text_kind.h"

#include <regex.h>

#define SNIFFED_BYTES 4096
#define MAX_SNIFFED_BYTES 65536

#define PERF_DATA "perf's own recording, which is not read here; use: agent report FILE"
#define DRAWING "a page or a picture, which cannot be read back; give the folded or pprof file"
#define MAGIC(text) text, sizeof(text) - 1

static const struct {
	const char *magic;
	size_t size;
	const char *what;
} strangers[] = {
	{ MAGIC("PERFILE2"), PERF_DATA },
	{ MAGIC("2ELIFREP"), PERF_DATA },
	{ MAGIC("PERFFILE"), PERF_DATA },
	{ MAGIC("<!doctype"), DRAWING },
	{ MAGIC("<html"), DRAWING },
	{ MAGIC("<?xml"), DRAWING },
	{ MAGIC("<svg"), DRAWING },
	{ MAGIC("{\""), "JSON; give the folded or pprof file, and FILE.json is read beside it" },
	{ MAGIC("{\n"), "JSON; give the folded or pprof file, and FILE.json is read beside it" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd; use: zstdcat FILE | agent report -" },
	{ MAGIC("\xfd"
		"7zXZ"),
	  "compressed with xz; use: xzcat FILE | agent report -" },
	{ MAGIC("BZh91AY"), "compressed with bzip2; use: bzcat FILE | agent report -" },
	{ MAGIC("\x1f\x8b"), "compressed twice; use: zcat FILE | agent report -" },
	{ MAGIC("PK\x03\x04"), "a zip archive; unpack it first" },
	{ MAGIC("\x7f"
		"ELF"),
	  "a program; to profile it, use: agent record -- PROGRAM" },
};

#define PPROF_REMEDY "convert it first: go tool pprof -proto PROGRAM FILE | agent report -"

/* Each pattern is tried on every line. Many of these formats have lines that end in a number. */
static const struct {
	const char *pattern;
	enum text_kind kind;
	const char *what;
} texts[] = {
	{ "^# callgrind format|^events: [^;]*[^0-9;]$|^fn=[^; ]+$", TEXT_STRANGER,
	  "callgrind's format, which has calls but no stacks; read it with callgrind_annotate" },
	{ "^--- (contention|mutex|heapz?|threadz)[ :]|^heap profile: "
	  "|^(goroutine|threadcreate) profile: ",
	  TEXT_STRANGER, "pprof's old text format; " PPROF_REMEDY },
	{ "^[^ \t#@,][^:]*;.* [0-9]+$", TEXT_FOLDED },
	/* These two come before perf, whose form of a frame they can print too. */
	{ "^@[^; ]*\\[([^;]*,)?$|^(, [^;]*)?]: [0-9]+$", TEXT_BPFTRACE },
	{ "^ +- +[^;]* \\([0-9]+\\)$|^Tracing [0-9]+ functions for \"", TEXT_INDENTED },
	/* By its header, by a sample's time and event, or by an address. */
	{ "^# captured on *:"
	  "|^[^;#]* [0-9]+\\.[0-9]{6,9}: +([0-9]+ +)?[^ ;]+:( |$)"
	  "|^(\t *[0-9a-f]+| *[0-9a-f]{8,16}) [^;]+ \\([^;]+\\)$"
	  "|^\t[ 0-9a-f]{15}[0-9a-f]( [^0-9]|$)"
	  "|^([^;#]*[^;# ] *)? [ 0-9a-f]{15}[0-9a-f] [^; ]*[^; 0-9]( \\([^;]+\\))?$",
	  TEXT_PERF_SCRIPT },
	/* DTrace's heading; or an indented frame, and on the next line a count alone. */
	{ "^CPU +ID +FUNCTION:NAME$|^[ \t]+([^;]*[^;0-9 \t]|[^; ]*0x[0-9a-f]+)\n[ \t]+[0-9]+$",
	  TEXT_INDENTED },
};

static bool has_match(const char *head, const char *pattern)
{
	regex_t regex;
	bool matches;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB))
		return false;
	matches = regexec(&regex, head, 0, NULL, 0) == 0;
	regfree(&regex);
	return matches;
}

/* The whole lines in the first `size` bytes, with plain ends. The caller frees it. */
static char *head_of(const char_vec *start, size_t size)
{
	char *head = mem_zalloc(size + 1), *end = head, *last_line = head;

	for (size_t i = 0; i <= size && i <= start->count; i++) {
		char byte = *(i == start->count ? "\n" : start->items + i);

		if (byte != '\n' && byte != '\r') {
			*end++ = byte;
			continue;
		}
		while (end > last_line && (end[-1] == ' ' || end[-1] == '\t'))
			end--;
		if (end > last_line)
			*end++ = '\n';
		last_line = end;
	}
	last_line[last_line > head ? -1 : 0] = '\0';
	return head;
}

static enum text_kind match_texts(const char *head, const char **ret_what)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*ret_what = texts[i].what;
		if (has_match(head, texts[i].pattern))
			return texts[i].kind;
	}
	return TEXT_FOLDED;
}

static enum text_kind match_lines(const char_vec *start, const char **ret_what)
{
	scoped(free_p) char *head = head_of(start, SNIFFED_BYTES), *longer = NULL;
	enum text_kind kind = match_texts(head, ret_what);

	/* One deep stack, or maps that have none, may fill the first look. */
	if (kind != TEXT_FOLDED || start->count <= SNIFFED_BYTES || !*head ||
	    has_match(head, "^[^ \t@].* [0-9.]+$"))
		return kind;
	longer = head_of(start, MAX_SNIFFED_BYTES);
	return match_texts(longer, ret_what);
}

enum text_kind text_kind_of(const char_vec *start, const char **ret_what)
{
	size_t size = MIN(start->count, SNIFFED_BYTES);
	char head[SNIFFED_BYTES + 1];

	memcpy(head, start->items, size);
	head[size] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		*ret_what = strangers[i].what;
		if (strncasecmp(head, strangers[i].magic, strangers[i].size) == 0)
			return TEXT_STRANGER;
	}
	*ret_what =
		"neither folded stacks nor pprof, nor what perf, bpftrace, bcc or DTrace write; give a file in one of those formats";
	if (strlen(head) < size && !strchr(head, '\n'))
		return TEXT_STRANGER;
	return match_lines(start, ret_what);
}
