#include "http/credentials.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/io.h"
#include "base/text.h"
#include "http/header_list.h"

#define MAX_FILE_BYTES 16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* which editors on Windows write */
#define HEADERS_OPTION "--otlp-headers-file"
/* To hide a shorter word, such as a tenant's number, would garble replies that never quoted it. */
#define MIN_HIDDEN_WORD_BYTES 8

/* Gives the text after any byte order mark. Error messages never quote a secret. */
static int read_file(const char *path, const char *option, char **ret, struct failure *failure)
{
	scoped(close_p) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	scoped(vec_free) char_vec text = { 0 };
	struct stat status;
	int err;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
		return failure_set(failure, FAILURE_CREDENTIALS,
				   "%s is a pipe, but is read for each request; give %s a file",
				   path, option);
	err = fd < 0 ? -errno : io_read_all(fd, MAX_FILE_BYTES, &text);
	if (err)
		return failure_set(failure, FAILURE_CREDENTIALS, "cannot read %s: %s; check %s",
				   path, strerror(-err), option);
	/* A NUL would hide the rest, so it becomes a control character that callers can refuse. */
	vec_for_each(byte, &text)
		if (!*byte)
			*byte = '\a';
	*ret = mem_strdup(text_after(text.items, BYTE_ORDER_MARK) ?: text.items);
	return 0;
}

static int read_secret(const char *path, const char *option, char **ret, struct failure *failure)
{
	scoped(free_p) char *secret = NULL;
	bool is_one_line = true;

	if (read_file(path, option, &secret, failure))
		return -EIO;
	for (size_t end = strlen(secret); end && strchr("\r\n", secret[end - 1]);)
		secret[--end] = '\0';
	for (const char *at = secret; *at; at++)
		is_one_line &= !iscntrl((unsigned char)*at);
	if (!*secret || !is_one_line)
		return failure_set(failure, FAILURE_CREDENTIALS,
				   "%s must hold one line, with the secret; check %s", path,
				   option);
	*ret = take(secret);
	return 0;
}

static void add_header(struct credentials *credentials, const char *name, const char *scheme,
		       const char *value)
{
	scoped(free_p) char *before = credentials->headers;

	credentials->headers = mem_format("%s%s: %s%s\r\n", before, name, scheme, value);
}

static int add_authorization(struct credentials *credentials,
			     const struct client_settings *settings, struct failure *failure)
{
	scoped(free_p) char *secret = NULL, *pair = NULL;

	if (settings->token_path) {
		if (read_secret(settings->token_path, "--push-token-file", &secret, failure))
			return -EIO;
		add_header(credentials, "Authorization", "Bearer ", secret);
	} else if (settings->password_path) {
		if (read_secret(settings->password_path, "--push-password-file", &secret, failure))
			return -EIO;
		pair = mem_format("%s:%s", settings->user, secret);
		vec_push(&credentials->secrets, base64_encode(pair));
		add_header(credentials, "Authorization", "Basic ",
			   *vec_last(&credentials->secrets));
	}
	if (secret)
		vec_push(&credentials->secrets, take(secret));
	return 0;
}

static bool is_sent_already(const struct client_settings *settings, const char *name)
{
	if (strcasecmp(name, "Authorization") == 0)
		return settings->token_path || settings->password_path;
	return strcasecmp(name, "X-Scope-OrgID") == 0 ? settings->tenant != NULL
						      : header_is_reserved(name);
}

/* Word by word, since a server may quote a key without the scheme before it. */
static void add_secret_words(struct credentials *credentials, const char *value)
{
	scoped(free_p) char *copy = mem_strdup(value);

	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (strlen(word) >= MIN_HIDDEN_WORD_BYTES)
			vec_push(&credentials->secrets, mem_strdup(word));
}

static int add_listed_headers(struct credentials *credentials,
			      const struct client_settings *settings, struct failure *failure)
{
	const char *path = settings->headers_path;
	scoped(vec_free) header_vec headers = { 0 };
	scoped(free_p) char *text = NULL;
	size_t bad_line;

	if (read_file(path, HEADERS_OPTION, &text, failure))
		return -EIO;
	bad_line = header_list_parse(text, &headers);
	if (bad_line)
		return failure_set(failure, FAILURE_CREDENTIALS,
				   "line %zu of %s is no header; give " HEADERS_OPTION
				   " lines of `Name: value`",
				   bad_line, path);
	vec_for_each(header, &headers) {
		if (is_sent_already(settings, header->name))
			return failure_set(
				failure, FAILURE_CREDENTIALS,
				"%s is up to the agent and its options; remove it from %s",
				header->name, path);
		add_header(credentials, header->name, "", header->value);
		add_secret_words(credentials, header->value);
	}
	return 0;
}

int credentials_read(struct credentials *credentials, const struct client_settings *settings,
		     struct failure *failure)
{
	scoped(credentials_free) struct credentials fresh = { mem_strdup("") };

	if (add_authorization(&fresh, settings, failure) ||
	    (settings->headers_path && add_listed_headers(&fresh, settings, failure)))
		return -EIO;
	if (settings->tenant)
		add_header(&fresh, "X-Scope-OrgID", "", settings->tenant);
	credentials_free(credentials);
	*credentials = fresh;
	fresh = (struct credentials){ 0 };
	return 0;
}

void credentials_free(struct credentials *credentials)
{
	free(take(credentials->headers));
	vec_for_each(secret, &credentials->secrets)
		free(*secret);
	vec_free(&credentials->secrets);
}

static void hide(const char *word, char *bytes, size_t size)
{
	size_t length = strlen(word);

	for (char *at = bytes; (at = memmem(at, bytes + size - at, word, length)); at += length)
		memset(at, '*', length);
}

void credentials_hide(const struct credentials *credentials, char *bytes, size_t size)
{
	vec_for_each(secret, &credentials->secrets)
		hide(*secret, bytes, size);
}

char *credentials_proxy_header(const struct url *proxy)
{
	scoped(free_p) char *pair =
		mem_format("%s%s", proxy->userinfo, strchr(proxy->userinfo, ':') ? "" : ":");
	scoped(free_p) char *encoded = base64_encode(pair);

	return *proxy->userinfo ? mem_format("Proxy-Authorization: Basic %s\r\n", encoded)
				: mem_strdup("");
}
