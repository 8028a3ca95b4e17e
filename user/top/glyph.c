#include "top/glyph.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"

/*
 * PCRE2 has Unicode's tables. The group that matches gives the width. Category C holds the
 * controls, the bidirectional and other format characters, and all that is private or unassigned.
 * The ranges are the Hangul letters that join a syllable, and then the blocks that Annex 11 calls
 * wide.
 */
static const char classes[] =
	"([\\p{C}\\p{Zl}\\p{Zp}])|"
	"([\\p{Mn}\\p{Me}\\x{1160}-\\x{11ff}\\x{d7b0}-\\x{d7ff}])|"
	"((?!\\p{Regional_Indicator})[\\p{Emoji_Presentation}\\x{1100}-\\x{115f}\\x{2329}\\x{232a}"
	"\\x{2e80}-\\x{303e}\\x{3041}-\\x{a4cf}\\x{a960}-\\x{a97f}\\x{ac00}-\\x{d7a3}"
	"\\x{f900}-\\x{faff}\\x{fe10}-\\x{fe6f}\\x{ff01}-\\x{ff60}\\x{ffe0}-\\x{ffe6}"
	"\\x{16fe0}-\\x{1b2ff}\\x{1f200}-\\x{1f2ff}\\x{20000}-\\x{3ffff}])|.";
static const int widths_by_group[] = { 1, -1, 0, 2 };

static size_t encode(int32_t code, uint8_t bytes[4])
{
	size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

	for (size_t i = length - 1; i; i--, code >>= 6)
		bytes[i] = 0x80 | (code & 0x3f);
	bytes[0] = (uint8_t)(0xff00 >> length) | code;
	return length;
}

int glyph_width(int32_t code)
{
	static pcre2_code *pattern;
	static pcre2_match_data *match;
	uint8_t bytes[4];
	int nr_groups;

	if (code < 0x80)
		return code >= ' ' && code <= '~' ? 1 : -1;
	if (!pattern) {
		pattern = pcre2_compile((PCRE2_SPTR)classes, PCRE2_ZERO_TERMINATED,
					PCRE2_UTF | PCRE2_ANCHORED, &(int){ 0 }, &(PCRE2_SIZE){ 0 },
					NULL);
		match = pcre2_match_data_create(ARRAY_SIZE(widths_by_group), NULL);
	}
	nr_groups = pcre2_match(pattern, bytes, encode(code, bytes), 0, 0, match, NULL);
	return nr_groups > 0 ? widths_by_group[nr_groups - 1] : -1;
}
