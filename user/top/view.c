#include "top/view.h"

static const size_t spans[] = { 1, 10, MAX_RECENT }; /* in intervals */

static void replace(char **text, const char *by)
{
	char *copy = by ? mem_strdup(by) : NULL;

	free(*text);
	*text = copy;
}

void view_set_notice(struct view *view, char *text)
{
	free(view->notice);
	view->notice = text;
}

static void close_functions(struct view *view)
{
	vec_for_each(text, &view->trail)
		free(*text);
	vec_free(&view->trail);
}

static void free_tables(struct view *view)
{
	recording_free(&view->chosen);
	vec_free(&view->containers);
	functions_free(&view->functions);
}

void view_free(struct view *view)
{
	free_tables(view);
	close_functions(view);
	recent_free(&view->recent);
	accounting_free(&view->since_start);
	free(view->choice.container);
	free(view->choice.process);
	free(view->followed);
	free(view->notice);
}

/* The name that the cursor of the upper table chooses. */
static char **chosen_name(struct view *view)
{
	return view->lists_processes ? &view->choice.process : &view->choice.container;
}

static void update_containers(struct view *view)
{
	const char *chosen = *chosen_name(view);
	size_t nr_kept = 0;

	view->containers = containers_list(&view->recent, &view->choice, &view->chosen.accounting,
					   view->lists_processes);
	vec_for_each(row, &view->containers) {
		bool is_chosen =
			chosen && row->name ? strcmp(row->name, chosen) == 0 : chosen == row->name;

		if (is_chosen)
			view->scrolls[PANE_CONTAINERS].position = nr_kept;
		if (is_chosen || !row->name ||
		    strcasestr(row->name, view->searches[PANE_CONTAINERS]))
			view->containers.items[nr_kept++] = *row;
	}
	view->containers.count = nr_kept;
}

static void update_functions(struct view *view)
{
	const function_row_vec *rows = &view->functions.rows;
	size_t *position = &view->scrolls[PANE_FUNCTIONS].position;

	view->functions =
		functions_list(view->chosen.profile, view_opened(view), view->sorts_by_total);
	if (*view->searches[PANE_FUNCTIONS])
		functions_search(&view->functions, view->searches[PANE_FUNCTIONS],
				 view->trail.count);
	*position = view->followed ? MIN(*position, MAX(rows->count, 1) - 1) : 0;
	for (size_t i = 0; view->followed && i < rows->count; i++) {
		if (strcmp(rows->items[i].text, view->followed) != 0)
			continue;
		*position = i;
		if (rows->items[i].role == view->followed_role)
			break;
	}
}

void view_update(struct view *view)
{
	free_tables(view);
	view->chosen = recent_choose(&view->recent, &view->choice);
	update_containers(view);
	update_functions(view);
}

void view_add(struct view *view, struct recording cpu, struct recording wall)
{
	const struct accounting *counts = wall.profile ? &wall.accounting : &cpu.accounting;

	view->since_start.samples += counts->samples;
	accounting_add_reasons(&view->since_start.incomplete, &counts->incomplete);
	accounting_add_reasons(&view->since_start.lost, &cpu.accounting.lost);
	accounting_add_reasons(&view->since_start.lost, &wall.accounting.lost);
	if (view->flow == PAUSED) {
		recording_free(&cpu);
		recording_free(&wall);
		return;
	}
	if (view->flow == RESUMED)
		recent_free(&view->recent);
	view->flow = LIVE;
	recent_add(&view->recent, cpu, wall);
	view_update(view);
}

/* False if it is no key that moves. */
static bool move(struct scroll *scroll, size_t count, enum key key)
{
	size_t page = MAX(scroll->height, 2) - 1, last = MAX(count, 1) - 1;
	size_t at = MIN(scroll->position, last);

	switch ((int)key) {
	case KEY_UP:
	case 'k':
		at -= MIN(at, 1);
		break;
	case KEY_DOWN:
	case 'j':
		at++;
		break;
	case KEY_PAGE_UP:
		at -= MIN(at, page);
		break;
	case KEY_PAGE_DOWN:
		at += page;
		break;
	case KEY_HOME:
	case 'g':
		at = 0;
		break;
	case KEY_END:
	case 'G':
		at = last;
		break;
	default:
		return false;
	}
	scroll->position = MIN(at, last);
	return true;
}

static const struct function_row *function_at_cursor(const struct view *view)
{
	const function_row_vec *rows = &view->functions.rows;

	return rows->count ? &rows->items[view->scrolls[PANE_FUNCTIONS].position] : NULL;
}

static void follow(struct view *view, const char *text, enum role role)
{
	replace(&view->followed, text);
	view->followed_role = role;
}

/* False if it is no key that moves. */
static bool move_among_functions(struct view *view, enum key key)
{
	struct scroll *scroll = &view->scrolls[PANE_FUNCTIONS];
	const struct function_row *row;

	if (!move(scroll, view->functions.rows.count, key))
		return false;
	row = function_at_cursor(view);
	if (row)
		follow(view, scroll->position || view->trail.count ? row->text : NULL, row->role);
	return true;
}

static void move_cursor(struct view *view, enum key key)
{
	struct scroll *scroll = &view->scrolls[PANE_CONTAINERS];

	if (view->focus == PANE_FUNCTIONS)
		move_among_functions(view, key);
	else if (move(scroll, view->containers.count, key))
		replace(chosen_name(view), view->containers.items[scroll->position].name);
}

static void open_function(struct view *view)
{
	const struct function_row *row = function_at_cursor(view);

	if (!row || strcmp(row->text, view_opened(view) ?: "") == 0)
		return;
	if (view->trail.count == MAX_TRAIL) {
		free(view->trail.items[0]);
		vec_remove(&view->trail, 0);
	}
	vec_push(&view->trail, mem_strdup(row->text));
	follow(view, row->text, ROLE_FUNCTION);
	*view->searches[PANE_FUNCTIONS] = '\0';
}

static void go_in(struct view *view)
{
	if (view->focus == PANE_FUNCTIONS) {
		open_function(view);
	} else if (view->choice.container && !view->lists_processes) {
		view->lists_processes = true;
		*view->searches[PANE_CONTAINERS] = '\0';
	} else {
		view->focus = PANE_FUNCTIONS;
	}
}

/* Undoes the last thing that narrowed the view. */
static void go_back(struct view *view)
{
	if (*view->searches[view->focus]) {
		*view->searches[view->focus] = '\0';
	} else if (view->focus == PANE_FUNCTIONS && view->trail.count) {
		scoped(free_p) char *closed = view->trail.items[--view->trail.count];

		follow(view, closed, ROLE_FUNCTION);
	} else if (view->lists_processes) {
		view->lists_processes = false;
		replace(&view->choice.process, NULL);
	} else {
		replace(&view->choice.container, NULL);
		follow(view, view_opened(view), ROLE_FUNCTION);
	}
}

static void type(struct view *view, enum key key)
{
	char *search = view->searches[view->focus];
	size_t length = strlen(search);

	if (key == KEY_ENTER || key == KEY_ESCAPE)
		view->is_typing = false;
	if (key == KEY_ESCAPE || key == KEY_CONTROL('U')) {
		*search = '\0';
	} else if (key == KEY_BACKSPACE) {
		while (length && (search[--length] & 0xc0) == 0x80)
			continue;
		search[length] = '\0';
	} else if (key >= KEY_UP) {
		move_cursor(view, key);
	} else if (key >= ' ' && length + 1 < MAX_SEARCH_BYTES) {
		search[length] = (char)key;
		search[length + 1] = '\0';
		if (view->focus == PANE_FUNCTIONS)
			follow(view, view_opened(view), ROLE_FUNCTION);
	}
}

static void widen_span(struct view *view)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(spans) && spans[i] <= view->choice.nr_intervals)
		i++;
	view->choice.nr_intervals = spans[i % ARRAY_SIZE(spans)];
}

static void turn_to(struct view *view, enum page page)
{
	view->page = view->page == page ? PAGE_TABLES : page;
	view->page_scroll = (struct scroll){ 0 };
}

/* False if the key is not one of those that work on every page. */
static bool press_for_page(struct view *view, enum key key)
{
	if (key == '?' || key == 'h' || key == KEY_F1)
		turn_to(view, PAGE_HELP);
	else if (key == 'm')
		turn_to(view, PAGE_MESSAGES);
	else if (key == 'o' && view->output)
		turn_to(view, PAGE_OUTPUT);
	else if (view->page == PAGE_TABLES)
		return false;
	else if (!move(&view->page_scroll, UINT32_MAX, key) && key != KEY_CONTROL('L'))
		view->page = PAGE_TABLES;
	return true;
}

static enum request press_for_tables(struct view *view, enum key key)
{
	switch ((int)key) {
	case 'q':
		return REQUEST_QUIT;
	case 'f':
		return REQUEST_SAVE;
	case KEY_TAB:
		view->focus = view->focus == PANE_FUNCTIONS ? PANE_CONTAINERS : PANE_FUNCTIONS;
		break;
	case KEY_ENTER:
	case KEY_RIGHT:
		go_in(view);
		break;
	case KEY_ESCAPE:
	case KEY_BACKSPACE:
	case KEY_LEFT:
		go_back(view);
		break;
	case '/':
		view->is_typing = true;
		*view->searches[view->focus] = '\0';
		break;
	case 's':
		view->sorts_by_total = !view->sorts_by_total;
		close_functions(view);
		follow(view, NULL, ROLE_FUNCTION);
		break;
	case 'w':
		view->choice.clock = view->choice.clock == CLOCK_CPU ? CLOCK_WALL : CLOCK_CPU;
		break;
	case 'i':
		view->choice.hides_idle = !view->choice.hides_idle;
		break;
	case 'K':
		view->choice.hides_kernel = !view->choice.hides_kernel;
		break;
	case 'a':
		widen_span(view);
		break;
	case 'p':
	case ' ':
		view->flow = view->flow == PAUSED ? RESUMED : PAUSED;
		break;
	default:
		move_cursor(view, key);
	}
	return REQUEST_NONE;
}

enum request view_press(struct view *view, enum key key)
{
	enum request request = REQUEST_NONE;

	view_set_notice(view, NULL);
	if (view->is_typing)
		type(view, key);
	else if (press_for_page(view, key) ||
		 (view->focus == PANE_FUNCTIONS && move_among_functions(view, key)))
		return REQUEST_NONE; /* a key that is held down should not add up the tables anew */
	else
		request = press_for_tables(view, key);
	view_update(view);
	return request;
}

struct recording view_shown(const struct view *view)
{
	const struct recent_choice *choice = &view->choice;
	const char *search = view->searches[PANE_FUNCTIONS];
	const char *function = view_opened(view) ?: *search ? search : NULL;
	struct recording shown = recent_choose(&view->recent, choice);

	if (function)
		functions_filter(&view->functions, view_opened(view), &shown);
	shown.subject = mem_format("%s%s%s%s%s", choice->container ?: view->subject,
				   choice->process ? ", process " : "", choice->process ?: "",
				   function ? ", stacks with " : "", function ?: "");
	return shown;
}
