#include <sys/epoll.h>
#include <sys/socket.h>

#include "history/open_interval.h"
#include "history/open_socket.h"
#include "unit.h"

#define FILE_BYTES (8 << 20) /* far more than a socket holds */

static byte_vec encode_large(void *context)
{
	byte_vec file = { 0 };

	memset(vec_extend(&file, FILE_BYTES), 0, FILE_BYTES);
	return file;
}

TEST(a_large_answer_is_whole_though_the_loop_was_busy_elsewhere)
{
	struct store_settings settings = { "history", { INT64_MAX, INT64_MAX }, FILE_BYTES };
	scoped(close_p) int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	scoped(close_p) int epoll_fd = epoll_create1(0);
	struct sockaddr_un address = { AF_UNIX, "history/" OPEN_SOCKET_NAME };
	struct open_socket *server;
	struct store *store;
	size_t nr_received = 0;
	char piece[65536];

	assert_int_equal(store_open(&settings, &store), 0);
	server = open_socket_new(
		&(struct open_socket_settings){ "history", store, epoll_fd, encode_large });
	assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof(address)), 0);
	open_socket_run(server);
	usleep(2100000); /* longer than a client may stall */
	for (ssize_t size; (size = recv(client, piece, sizeof(piece), 0));) {
		if (size < 0)
			open_socket_run(server);
		nr_received += MAX(size, 0);
	}
	open_socket_free(server);
	assert_int_equal(store_close(store), 0);
	assert_int_equal(nr_received, sizeof(struct open_reply) + FILE_BYTES);
}
