#include "cli/options/push.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"

#define DEFAULT_MAX_AGE_MS (3600 * MS_PER_S) /* Pyroscope's reject_older_than */
#define DEFAULT_TIMEOUT_MS (30 * MS_PER_S)
#define MAX_WORD_BYTES 256
#define OTLP_GRPC_PORT 4317
#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

#define PLAN ((struct push_plan *)context)
#define SETTINGS (&PLAN->shared)

static bool is_clean(const char *text, size_t max_bytes)
{
	char cleaned[MAX_LABEL_VALUE_BYTES + 8];

	text_clean(cleaned, sizeof(cleaned), text);
	return *text && strlen(text) <= max_bytes && strcmp(cleaned, text) == 0;
}

static int take_url(struct push_plan *plan, enum protocol protocol, const char *spelled,
		    const char *value)
{
	/* The value is not shown then, as it may hold a password. */
	if (strchr(value, '@'))
		return log_failure(
			-EINVAL,
			"the URL of %s may hold no user or password, since every user can read a command line; give --push-user and --push-password-file",
			spelled);
	if (url_parse(value, &plan->urls[protocol]))
		return log_failure(
			-EINVAL,
			"bad URL for %s: give one such as %s or https://example.com/prefix, with no query",
			spelled, protocols[protocol].example_url);
	return 0;
}

OPTION(set_push_url)
{
	return take_url(PLAN, PROTOCOL_PYROSCOPE, spelled, value);
}

OPTION(set_otlp_url)
{
	return take_url(PLAN, PROTOCOL_OTLP, spelled, value);
}

static int refuse_label(const char *spelled, const char *label)
{
	return log_failure(
		-EINVAL,
		"bad %s '%s': give NAME=VALUE, with a name of letters, digits and _ that begins with neither a digit nor __",
		spelled, label);
}

/* Whether its name may have dots is known only once all options are. */
OPTION(add_label)
{
	size_t length = strspn(value, NAME_CHARACTERS ".");

	if (!length || length > MAX_LABEL_NAME_BYTES || value[length] != '=' ||
	    strchr(DIGITS, *value) || text_after(value, "__") || *value == '.' ||
	    text_after(value, "_."))
		return refuse_label(spelled, value);
	if (!is_clean(value + length + 1, MAX_LABEL_VALUE_BYTES))
		return log_failure(-EINVAL,
				   "bad value for %s %.*s: give 1 to %d bytes of printable UTF-8",
				   spelled, (int)length, value, MAX_LABEL_VALUE_BYTES);
	for (size_t i = 0; i < SETTINGS->nr_labels; i++)
		if (strncmp(SETTINGS->labels[i], value, length + 1) == 0)
			return log_failure(-EINVAL, "%s %.*s is given twice; keep one", spelled,
					   (int)length, value);
	if (SETTINGS->nr_labels == MAX_USER_LABELS)
		return log_failure(-EINVAL, "too many labels for Pyroscope; give %s up to %d times",
				   spelled, MAX_USER_LABELS);
	SETTINGS->labels[SETTINGS->nr_labels++] = value;
	return 0;
}

OPTION(set_user)
{
	if (!is_clean(value, MAX_WORD_BYTES) || strchr(value, ':'))
		return log_failure(
			-EINVAL,
			"bad %s: give a name with no colon, and the password in --push-password-file",
			spelled);
	SETTINGS->client.user = value;
	return 0;
}

OPTION(set_tenant)
{
	if (!is_clean(value, MAX_WORD_BYTES) || value[strspn(value, NAME_CHARACTERS "!-.*'()")])
		return log_failure(-EINVAL, "bad %s '%s': give letters, digits and !-_.*'()",
				   spelled, value);
	SETTINGS->client.tenant = value;
	return 0;
}

static int take_ms(const char *spelled, const char *value, uint64_t *ret_ms)
{
	uint64_t time_ns;
	int err = arguments_take_duration(spelled, value, &time_ns);

	if (!err)
		*ret_ms = time_ns / NS_PER_MS;
	return err;
}

OPTION(set_max_age)
{
	return take_ms(spelled, value, &SETTINGS->max_age_ms);
}

OPTION(set_timeout)
{
	return take_ms(spelled, value, &SETTINGS->client.timeout_ms);
}

PLAIN_OPTION(set_ca_path, SETTINGS->client.ca_path = value)
PLAIN_OPTION(set_token_path, SETTINGS->client.token_path = value)
PLAIN_OPTION(set_password_path, SETTINGS->client.password_path = value)
PLAIN_OPTION(set_headers_path, SETTINGS->client.headers_path = value)

static const struct option_spec specs[] = {
	{ "push", 0, true, set_push_url },
	{ "otlp", 0, true, set_otlp_url },
	{ "otlp-headers-file", 0, true, set_headers_path },
	{ "label", 0, true, add_label },
	{ "ca-file", 0, true, set_ca_path },
	{ "push-token-file", 0, true, set_token_path },
	{ "push-user", 0, true, set_user },
	{ "push-password-file", 0, true, set_password_path },
	{ "push-tenant", 0, true, set_tenant },
	{ "push-max-age", 0, true, set_max_age },
	{ "push-timeout", 0, true, set_timeout },
};

struct option_table push_options_table(struct push_plan *plan)
{
	*plan = (struct push_plan){ .shared = { .max_age_ms = DEFAULT_MAX_AGE_MS,
						.client.timeout_ms = DEFAULT_TIMEOUT_MS } };
	return OPTION_TABLE(specs, plan);
}

static bool has_secret(const struct client_settings *client)
{
	return client->token_path || client->password_path;
}

static void warn_of_clear_text(const struct push_plan *plan, enum protocol protocol)
{
	struct client_settings client = push_plan_settings(plan, protocol).client;
	struct stat status;
	bool has_headers =
		client.headers_path && stat(client.headers_path, &status) == 0 && status.st_size;

	if ((has_secret(&client) || has_headers) && *client.url.host && !client.url.is_secure &&
	    !url_is_loopback(&client.url))
		log_warning("the credentials for %s cross the network in the clear; use https://",
			    client.url.host);
}

/* Whoever adds --push to a working --otlp must not find its secret sent to the new server. */
static int check_recipients(const struct push_plan *plan)
{
	const struct client_settings *client = &plan->shared.client;
	bool has_otlp = *plan->urls[PROTOCOL_OTLP].host;

	if (client->headers_path && !has_otlp)
		return log_failure(-EINVAL,
				   "--otlp-headers-file has no use without --otlp; give both");
	if (has_otlp && *plan->urls[PROTOCOL_PYROSCOPE].host && has_secret(client) &&
	    !client->headers_path)
		return log_failure(
			-EINVAL,
			"with two servers, %s goes only to that of --push; give the other its own in --otlp-headers-file, or give /dev/null there if it needs none",
			client->token_path ? "--push-token-file" : "--push-password-file");
	return 0;
}

static int check_security(const struct push_plan *plan)
{
	const struct client_settings *client = &plan->shared.client;
	const char *option = NULL;
	bool has_tls = false;

	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++) {
		has_tls |= plan->urls[protocol].is_secure;
		if (!option && *plan->urls[protocol].host)
			option = protocols[protocol].endpoint.option;
	}
	if (client->ca_path && !has_tls)
		return log_failure(-EINVAL, "--ca-file needs a %s URL that begins with https://",
				   option);
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		warn_of_clear_text(plan, protocol);
	return 0;
}

int push_options_finish(const struct push_plan *plan, uint64_t interval_ms)
{
	const struct push_settings *settings = &plan->shared;
	const struct client_settings *client = &settings->client;

	for (size_t i = 0; i < settings->nr_labels && !*plan->urls[PROTOCOL_OTLP].host; i++)
		if (*strpbrk(settings->labels[i], ".=") == '.')
			return refuse_label("--label", settings->labels[i]);
	if (!client->user != !client->password_path)
		return log_failure(-EINVAL,
				   "--push-user and --push-password-file go together; give both");
	if (client->token_path && client->user)
		return log_failure(-EINVAL, "give --push-token-file or --push-user, not both");
	if (check_recipients(plan))
		return -EINVAL;
	if (!push_plan_has_server(plan)) {
		if (has_secret(client) || settings->nr_labels || client->ca_path || client->tenant)
			log_warning(
				"labels, certificates and credentials have no use without --push or --otlp");
		return 0;
	}
	if (interval_ms > settings->max_age_ms / 2)
		return log_failure(
			-EINVAL,
			"intervals would be too old to push; give an --interval of at most half of --push-max-age, which is %g s",
			(double)settings->max_age_ms / MS_PER_S);
	/* A Collector hangs up there without a word. */
	if (plan->urls[PROTOCOL_OTLP].port == OTLP_GRPC_PORT)
		log_warning(
			"port %d is usually for OTLP over gRPC, but --otlp sends HTTP; if that fails, give port 4318",
			OTLP_GRPC_PORT);
	return check_security(plan);
}
