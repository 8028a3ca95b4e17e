#include <fcntl.h>
#include <locale.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/text.h"
#include "top/glyph.h"
#include "top/screen.h"
#include "unit.h"

/* libc and PCRE2 may know different versions of Unicode, so only what both know is compared. */
TEST(top_widths_agree_with_libc)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
	size_t nr_compared = 0, nr_different = 0;

	assert_non_null(utf8);
	for (int32_t code = 0; code < 0x21000; code++) {
		int ours = glyph_width(code), theirs = wcwidth(code);

		nr_compared += ours >= 0 && theirs >= 0;
		nr_different += ours >= 0 && theirs >= 0 && ours != theirs;
	}
	uselocale(before);
	freelocale(utf8);
	assert_true(nr_compared > 80000);
	assert_in_range(nr_different, 0, 250); /* Unicode 16 made some 190 old symbols wide */
}

static const char *drawn(int columns, bool is_utf8,
			 void (*draw)(struct canvas *, enum style, const char *), const char *text)
{
	static char lines[256];
	scoped(canvas_free) struct canvas canvas = { { columns, .is_utf8 = is_utf8 } };
	size_t length = 0;

	canvas_line(&canvas, STYLE_PLAIN);
	draw(&canvas, STYLE_HOT, text);
	vec_for_each(line, &canvas.lines)
		length += snprintf(lines + length, sizeof(lines) - length, "%s%.*s",
				   length ? "|" : "", (int)line->count, line->items ?: "");
	return lines;
}

TEST(top_hides_what_could_steer_a_terminal)
{
	static const char *const hidden[] = { "\033",	      "\a",	      "\r",
					      "\x7f",	      "\xc2\x9b",     "\x9b",
					      "\xe2\x80\x8f", "\xd8\x9c",     "\xe2\x80\xa8",
					      "\xe2\x80\xac", "\xe2\x81\xa9", "\xe2\x80\x8b",
					      "\xed\xa0\x80", "\xcc\x81" };

	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		assert_string_equal(drawn(9, true, canvas_text, hidden[i]), "?");
	assert_string_equal(drawn(9, false, canvas_text, "a\xc4\x9b"), "a?");
}

TEST(top_cuts_by_cells_and_between_characters)
{
	assert_string_equal(drawn(6, true, canvas_text, "日本語"), "日本語");
	assert_string_equal(drawn(4, true, canvas_text, "日本語"), "日…");
	assert_string_equal(drawn(2, true, canvas_text, "e\u0301e\u0301"), "e\u0301e\u0301");
	assert_string_equal(drawn(2, true, canvas_text, "e\u0301ee"), "e\u0301…");
	assert_string_equal(drawn(4, true, canvas_tail, "/a/日本"), "…本");
	assert_string_equal(drawn(4, false, canvas_tail, "/a/b/c"), "~b/c");
	assert_string_equal(drawn(5, true, canvas_wrap, "ab cd efghijk"), "ab |cd |efghi|jk");
	assert_string_equal(drawn(1, true, canvas_wrap, "日"), "");
}

TEST(top_knows_the_keys_of_common_terminals)
{
	static const struct {
		const char *bytes;
		enum key key;
	} cases[] = {
		{ "q", 'q' },
		{ "\r", KEY_ENTER },
		{ "\b", KEY_BACKSPACE },
		{ "\033[A", KEY_UP },
		{ "\033OB", KEY_DOWN },
		{ "\033[1;5C", KEY_RIGHT },
		{ "\033[H", KEY_HOME },
		{ "\033[4~", KEY_END },
		{ "\033[5~", KEY_PAGE_UP },
		{ "\033[6;2~", KEY_PAGE_DOWN },
		{ "\033OP", KEY_F1 },
		{ "\033[[A", KEY_F1 },
		{ "\033[99999999999~", KEY_NONE },
		{ "\033[?1;2c", KEY_NONE },
	};
	enum key key;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const uint8_t *bytes = (const uint8_t *)cases[i].bytes;
		size_t size = strlen(cases[i].bytes);

		for (size_t part = 1; part < size; part++)
			assert_int_equal(key_decode(bytes, part, false, &key), 0);
		assert_int_equal(key_decode(bytes, size, false, &key), size);
		assert_int_equal(key, cases[i].key);
	}
	assert_int_equal(key_decode((const uint8_t *)"\033", 1, true, &key), 1);
	assert_int_equal(key, KEY_ESCAPE);
}

TEST(top_transcript_keeps_the_newest_lines_and_says_so)
{
	scoped(free_p) struct transcript *transcript = mem_zalloc(sizeof(*transcript));
	scoped(close_p) int in = -1, out = open("out", O_RDWR | O_CREAT, 0600);
	scoped(free_p) char *last = NULL;
	size_t offset;

	shell("seq 100000 >in");
	in = open("in", O_RDONLY);
	while (transcript_read(transcript, in))
		continue;
	offset = transcript_last_line(transcript);
	last = transcript_next_line(transcript, &offset);
	assert_string_equal(last, "100000");
	assert_int_equal(transcript->nr_lines, 100000);

	transcript_print(transcript, out);
	transcript_print(transcript, out);
	shell("head -1 out | grep -q 'not kept' && sed 1d out >kept && test $(wc -l <kept) -gt 20000 && tail -n $(wc -l <kept) in | cmp - kept");
}

/* One second at 100 Hz, from lines such as "web;nginx;main;read_[k] 3". */
static struct recording second_of(const char *folded)
{
	struct recording recording = { profile_new(1 << 20), .groups = &usual_groups };
	scoped(free_p) char *copy = mem_strdup(folded);

	recording.accounting.type =
		(struct sample_type){ "cpu-clock", UNIT_CPU_NS, 10 * NS_PER_MS };
	recording.accounting.duration_ns = NS_PER_S;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char *count = strrchr(line, ' ');
		uint32_t node = PROFILE_ROOT;

		*count++ = '\0';
		for (int depth = 0; line; depth++) {
			char *name = strsep(&line, ";"), *ending = strstr(name, "_[k]");
			enum frame_kind kind = depth < 2 ? FRAME_GROUP
					       : ending	 ? FRAME_KERNEL
							 : FRAME_NATIVE;

			if (ending)
				*ending = '\0';
			node = profile_child(recording.profile, node,
					     profile_frame(recording.profile, kind, name));
		}
		profile_count(recording.profile, node, strtoull(count, NULL, 10));
	}
	return recording;
}

static void add(struct view *view, const char *folded)
{
	view_add(view, second_of(folded), (struct recording){ 0 });
}

static void press(struct view *view, const char *keys)
{
	while (*keys)
		view_press(view, *keys++);
}

/* Such as "<main 0/9 >f 2/7": the role, the text, self and total. */
static const char *rows_of(const struct view *view)
{
	static const char *const roles[NR_ROLES] = { "<", "", "=", ">" };
	static char text[512];
	size_t length = 0;

	*text = '\0';
	vec_for_each(row, &view->functions.rows)
		length += snprintf(text + length, sizeof(text) - length, "%s%s%s %d/%d",
				   length ? " " : "", roles[row->role], row->text, (int)row->self,
				   (int)row->total);
	return text;
}

#define NEW_VIEW ((struct view){ "all", .choice.nr_intervals = 1 })

TEST(top_counts_a_recursive_stack_once)
{
	scoped(view_free) struct view view = NEW_VIEW;

	add(&view, "c;p;main;f;f;f 5\nc;p;main;f;g 2\nc;p;[incomplete];g;f 1");
	assert_string_equal(rows_of(&view), "f 6/8 g 2/3 main 0/7 [incomplete] 0/1");
	assert_int_equal(view.functions.incomplete, 1);
	press(&view, "\n");
	assert_string_equal(rows_of(&view), "<g 0/1 <f 0/5 <main 0/7 f 6/8 =f 6/6 >f 5/5 >g 2/2");
}

TEST(top_tells_a_container_from_a_process_or_function_of_its_name)
{
	scoped(view_free) struct view view = NEW_VIEW;

	add(&view, "redis;redis;redis 5\nweb;redis;ping 3\nweb;nginx;serve 1");
	press(&view, "\tj");
	assert_string_equal(rows_of(&view), "redis 5/5");
	press(&view, "j\nj");
	assert_string_equal(rows_of(&view), "ping 3/3");
	add(&view, "redis;redis;redis 5");
	assert_string_equal(rows_of(&view), "");
	assert_string_equal(view.containers.items[view.scrolls[PANE_CONTAINERS].position].name,
			    "redis");
}

TEST(top_cursor_stays_on_its_function_or_else_at_the_top)
{
	scoped(view_free) struct view view = NEW_VIEW;

	add(&view, "c;p;a 3\nc;p;b 2\nc;p;c 1");
	add(&view, "c;p;a 2\nc;p;b 3\nc;p;c 1");
	assert_int_equal(view.scrolls[PANE_FUNCTIONS].position, 0);
	press(&view, "j");
	add(&view, "c;p;a 1\nc;p;b 3\nc;p;c 2");
	assert_int_equal(view.scrolls[PANE_FUNCTIONS].position, 2);
}

TEST(top_gives_waiting_and_a_hidden_kernel_to_the_caller)
{
	scoped(view_free) struct view view = NEW_VIEW;

	view.choice.clock = CLOCK_WALL;
	view_add(&view, second_of("c;p;f 1"),
		 second_of("c;p;f;sys_[k];[waiting: disk] 5\nc;p;f;sys_[k] 1\n"
			   "c;k;worker_[k];[waiting: other] 2"));
	assert_string_equal(rows_of(&view), "f 5/6 worker_[k] 2/2 sys_[k] 1/1");
	assert_int_equal(view.functions.rows.items->state, THREAD_DISK);
	press(&view, "K");
	assert_string_equal(rows_of(&view), "f 6/6");
}

TEST(top_shows_the_limit_of_a_pod_at_its_container)
{
	scoped(view_free) struct view view = NEW_VIEW;
	struct recording second = second_of("api;p;f 50\nother;p;f 10");
	struct owner owner = { { "api", "/pod/api", "", "", "", "", "", "", "" } };

	accounting_add_owner(&second.accounting, &owner);
	accounting_add_throttled(&second.accounting,
				 &(struct throttled_cgroup){ "/pod", "/pod", 0.5, 10, 4 });
	accounting_add_throttled(&second.accounting,
				 &(struct throttled_cgroup){ "starved", "/s", 0.01, 10, 10 });
	view_add(&view, second, (struct recording){ 0 });
	assert_int_equal(view.containers.count, 4);
	assert_float_equal(view.containers.items[0].rates[CLOCK_CPU], 0.6, 1e-6);
	assert_float_equal(view.containers.items[1].throttled_share, 0.4, 1e-6);
	assert_float_equal(view.containers.items[2].throttled_share, 0, 1e-6);
	assert_string_equal(view.containers.items[3].name, "starved");
}

TEST(top_adds_up_only_intervals_that_follow_each_other)
{
	scoped(view_free) struct view view = NEW_VIEW;

	for (int i = 0; i < 3 * MAX_RECENT; i++)
		add(&view, "c;p;f 1");
	assert_int_equal(view.recent.intervals.count, MAX_RECENT);
	press(&view, "a");
	assert_string_equal(rows_of(&view), "f 10/10");
	press(&view, "pa");
	add(&view, "c;p;g 1");
	assert_string_equal(rows_of(&view), "f 60/60");
	press(&view, "p");
	add(&view, "c;p;h 1");
	assert_string_equal(rows_of(&view), "h 1/1");
}

TEST(top_keeps_fewer_intervals_where_they_are_large)
{
	scoped(recent_free) struct recent recent = { 0 };

	for (int i = 0; i < 6; i++) {
		struct recording second = second_of("c;p;f 1");

		vec_extend(&second.profile->names.text, MAX_RECENT_BYTES / 4);
		recent_add(&recent, second, (struct recording){ 0 });
	}
	assert_int_equal(recent.intervals.count, 3);
}

static void assert_fits(struct view *view, int columns, size_t rows)
{
	scoped(canvas_free) struct canvas canvas =
		screen_draw(view, (struct canvas_settings){ columns, .is_utf8 = true }, rows);

	assert_int_equal(canvas.lines.count, rows);
	vec_for_each(line, &canvas.lines) {
		vec_push(line, '\0');
		assert_true(text_is_utf8(line->items));
		assert_in_range(canvas_width_of(&canvas, line->items), 0, columns);
	}
}

TEST(top_fits_a_screen_of_any_size)
{
	static const int widths[] = { 1, 2, 9, 23, 44, 80, 130 };
	scoped(free_p) struct transcript *messages = mem_zalloc(sizeof(*messages));
	scoped(view_free) struct view view = NEW_VIEW;

	view.messages = messages;
	view_add(&view, second_of("日本語の箱;p;main;長い名前の関数 5\nweb;p;main;f 3"),
		 second_of("web;p;f;[waiting: lock] 3"));
	for (const char *key = "j\nw\tj\n/x\n?m"; *key; key++) {
		view_press(&view, *key);
		for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
			for (size_t rows = 1; rows < 15; rows += 1 + rows / 4)
				assert_fits(&view, widths[i], rows);
	}
}
