#include "http/credentials.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/io.h"
#include "base/text.h"

#define MAX_SECRET_BYTES 16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* which editors on Windows write */

/* Error messages never quote the contents of the file. */
static int read_secret(const char *path, const char *option, char **ret, struct failure *failure)
{
	scoped(close_p) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	scoped(vec_free) char_vec text = { 0 };
	bool is_one_line = true;
	struct stat status;
	const char *secret;
	int err;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
		return failure_set(failure, FAILURE_CREDENTIALS,
				   "%s is a pipe, but is read for each request; give %s a file",
				   path, option);
	err = fd < 0 ? -errno : io_read_all(fd, MAX_SECRET_BYTES, &text);
	if (err)
		return failure_set(failure, FAILURE_CREDENTIALS, "cannot read %s: %s; check %s",
				   path, strerror(-err), option);
	while (text.count && (*vec_last(&text) == '\n' || *vec_last(&text) == '\r'))
		text.items[--text.count] = '\0';
	vec_for_each(byte, &text)
		is_one_line &= !iscntrl((unsigned char)*byte);
	secret = text_after(text.items, BYTE_ORDER_MARK) ?: text.items;
	if (!text.count || !*secret || !is_one_line)
		return failure_set(failure, FAILURE_CREDENTIALS,
				   "%s must hold one line, with the secret; check %s", path,
				   option);
	*ret = mem_strdup(secret);
	return 0;
}

int credentials_read(struct credentials *credentials, const struct client_settings *settings,
		     struct failure *failure)
{
	scoped(free_p) char *pair = NULL, *authorization = NULL;
	struct credentials fresh = { 0 };

	if (settings->token_path) {
		if (read_secret(settings->token_path, "--push-token-file", &fresh.secret, failure))
			return -EIO;
		authorization = mem_format("Authorization: Bearer %s\r\n", fresh.secret);
	} else if (settings->password_path) {
		if (read_secret(settings->password_path, "--push-password-file", &fresh.secret,
				failure))
			return -EIO;
		pair = mem_format("%s:%s", settings->user, fresh.secret);
		fresh.encoded = base64_encode(pair);
		authorization = mem_format("Authorization: Basic %s\r\n", fresh.encoded);
	}
	fresh.headers = settings->tenant ? mem_format("%sX-Scope-OrgID: %s\r\n",
						      authorization ?: "", settings->tenant)
					 : mem_strdup(authorization ?: "");
	credentials_free(credentials);
	*credentials = fresh;
	return 0;
}

void credentials_free(struct credentials *credentials)
{
	free(take(credentials->headers));
	free(take(credentials->secret));
	free(take(credentials->encoded));
}

static void hide(const char *word, char *bytes, size_t size)
{
	size_t length = word ? strlen(word) : 0;

	for (char *at = bytes; length && (at = memmem(at, bytes + size - at, word, length));
	     at += length)
		memset(at, '*', length);
}

void credentials_hide(const struct credentials *credentials, char *bytes, size_t size)
{
	hide(credentials->encoded, bytes, size);
	hide(credentials->secret, bytes, size);
}

char *credentials_proxy_header(const struct url *proxy)
{
	scoped(free_p) char *pair =
		mem_format("%s%s", proxy->userinfo, strchr(proxy->userinfo, ':') ? "" : ":");
	scoped(free_p) char *encoded = base64_encode(pair);

	return *proxy->userinfo ? mem_format("Proxy-Authorization: Basic %s\r\n", encoded)
				: mem_strdup("");
}
