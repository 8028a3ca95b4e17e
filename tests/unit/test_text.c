#include "base/text.h"
#include "base/text_append.h"
#include "unit.h"

#define BAD "\xef\xbf\xbd"

static const char *cleaned(size_t size, const char *raw)
{
	static char *text;
	size_t length;

	text = mem_resize(text, size, 1);
	length = text_clean(text, size, raw);
	assert_int_equal(length, strlen(text));
	return text;
}

TEST(valid_utf8_is_kept)
{
	assert_string_equal(cleaned(64, "a é € \xf4\x8f\xbf\xbf"), "a é € \xf4\x8f\xbf\xbf");
}

TEST(control_characters_and_line_separators_are_hidden)
{
	assert_string_equal(cleaned(64, "\n\t\033[m\x7f\xc2\x85\xe2\x80\xa8."), "???[m???.");
}

TEST(bidirectional_controls_are_hidden_but_not_the_letters_or_joiners_of_such_scripts)
{
	/* NOLINTNEXTLINE(misc-misleading-bidirectional): they are the input */
	assert_string_equal(cleaned(64, "\u061c\u200e\u200f\u202a\u202e\u2066\u2069."), "???????.");
	assert_string_equal(cleaned(64, "\u05d0\u0628\u200d\u202f"), "\u05d0\u0628\u200d\u202f");
}

TEST(bad_utf8_is_replaced)
{
	assert_string_equal(cleaned(64, "\x80x\xff"), BAD "x" BAD);
	assert_string_equal(cleaned(64, "\xe2\x82x\xf0\x9f"), BAD "x" BAD);
	assert_string_equal(cleaned(64, "\xc0\xbb"), BAD);	   /* an overlong ; */
	assert_string_equal(cleaned(64, "\xed\xa0\x80"), BAD);	   /* a surrogate */
	assert_string_equal(cleaned(64, "\xf4\x90\x80\x80"), BAD); /* above U+10FFFF */
}

TEST(long_text_is_cut_between_characters)
{
	assert_string_equal(cleaned(8, "1234567"), "1234567");
	assert_string_equal(cleaned(8, "12345678"), "1234...");
	assert_string_equal(cleaned(8, "€€€"), "€...");
	assert_string_equal(cleaned(8, "\xff\xff\xff"), BAD "...");
}

TEST(distance_counts_a_swap_as_one)
{
	assert_int_equal(text_distance("cgroup", "cgroup"), 0);
	assert_int_equal(text_distance("cgroup", "cgruop"), 1);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
	assert_int_equal(text_distance("", "pid"), 3);
}

TEST(appended_text_always_ends_in_a_nul)
{
	char_vec text = { 0 };
	scoped(free_p) char *nothing = text_take(&text), *all = NULL;

	assert_string_equal(nothing, "");
	text_append(&text, "%s", "");
	assert_string_equal(text.items, "");
	text_append(&text, "%d,", 12);
	text_append(&text, "%300s", "end");
	assert_int_equal(text.count, 303);
	all = text_take(&text);
	assert_int_equal(strlen(all), 303);
	assert_true(text_after(all, "12, ") && text_ends_with(all, " end") && !text.count);
}
