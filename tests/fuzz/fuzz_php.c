/*
 * The walk of a PHP whose memory is damaged. It starts as a sound one, with methods, generators and
 * the JIT's code. The input's first byte picks the leaf, and the rest overwrites words.
 */
#include "../unit/made_up_php.h"
#include "damaged_walk.h"

static struct made_up_process *make_process(uint8_t mode)
{
	struct made_up_process *p = made_up_php_new();

	p->settings.with_lines = mode & 0x80;
	made_up_php_call(p, "ab");
	made_up_php_push(p, PHP_INTERNAL_FUNCTION, "C", "m");
	made_up_call(p, FILE_C, AT_HELPER);
	made_up_php_resume(p, "cde");
	made_up_php_push(p, PHP_USER_FUNCTION, "C@anonymous", "{closure}");
	if (mode & 1)
		made_up_php_link(p, "f");
	if (mode & 2)
		made_up_php_enter(p);
	if (mode & 4)
		made_up_php_jump(p, "\x48\x81\xc4\0\0\0\0", 7);
	if (mode & 8) /* where a regular expression has its arguments */
		p->fp = p->sp + FRAME_BYTES;
	if (mode & 16)
		made_up_php_make_thread_safe(p);
	return p;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_new(data, size);
	scoped(made_up_free_p) struct made_up_process *p = make_process(cursor_u8(&input));

	made_up_damage(p, input);
	check_damaged_walk(p, 1);
	return 0;
}
