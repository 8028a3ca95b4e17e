#include "history/stack_filter.h"

#include "format/frame_guess.h"

/* Beyond this, the frames that have been marked are forgotten. */
#define MAX_REMEMBERED_BYTES (32 << 20)

void stack_filter_init(struct stack_filter *filter, frame_marker *mark, const void *context)
{
	*filter = (struct stack_filter){ mark, context };
	string_pool_init(&filter->frames);
}

void stack_filter_free(struct stack_filter *filter)
{
	string_pool_free(&filter->frames);
	vec_free(&filter->marks);
	vec_free(&filter->text);
}

static int marks_of(struct stack_filter *filter, const char *frame)
{
	uint32_t id = string_pool_add(&filter->frames, frame);
	scoped(free_p) char *name = NULL;
	size_t size;
	int marks;

	if (id < filter->marks.count)
		return filter->marks.items[id];
	size = strlen(frame);
	frame_guess_ending(frame, &size, &(struct frame_info){ 0 });
	name = mem_format("%.*s", (int)size, frame);
	marks = filter->mark(filter->context, name, frame + size);
	vec_push(&filter->marks, MAX(marks, 0));
	return marks;
}

int stack_filter_keeps(struct stack_filter *filter, const char *stack, size_t size)
{
	int passed = 0;

	if (filter->frames.text.count + map_bytes(&filter->frames.by_hash) > MAX_REMEMBERED_BYTES) {
		stack_filter_free(filter);
		stack_filter_init(filter, filter->mark, filter->context);
	}
	filter->text.count = 0;
	vec_append(&filter->text, stack, size);
	vec_push(&filter->text, '\0');
	for (char *rest = filter->text.items; rest && !(passed & MARK_IGNORE);) {
		int marks = marks_of(filter, strsep(&rest, ";"));

		if (marks < 0)
			return marks;
		passed |= marks;
	}
	return passed == MARK_FOCUS;
}
