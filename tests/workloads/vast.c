/* Built with no unwind rules, and with far more code than is followed when a file is loaded. */
#include <string.h>
#include <unistd.h>

/* Each is in a part of its own. */
#define APART __attribute__((noipa, aligned(32768)))

__asm__(".text; .skip 17 << 20, 0xcc");

static volatile unsigned long count;

APART static void inner(int waits)
{
	if (waits)
		pause();
	for (int i = 0; i < 100000; i++)
		count++;
}

APART static void middle(int waits)
{
	inner(waits);
	count++;
}

APART static void outer(int waits)
{
	middle(waits);
	count++;
}

int main(int argc, char **argv)
{
	for (;;)
		outer(argc > 1 && strcmp(argv[1], "wait") == 0);
}
