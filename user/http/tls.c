#include "http/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "base/variable.h"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Ubuntu, Alpine, Arch */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
	"/etc/pki/tls/certs/ca-bundle.crt",		     /* Amazon Linux, older RHEL */
	"/etc/ssl/ca-bundle.pem",			     /* SUSE */
	"/etc/ssl/cert.pem",
};

DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)
DEFINE_CLEANUP(SSL *, SSL_free)

static const char *first_error(void)
{
	unsigned long error = ERR_peek_error();

	return ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
				       : ERR_reason_error_string(error) ?: "unknown error";
}

static int load_trusted(SSL_CTX *context, const char *file, struct failure *failure)
{
	const char *directory = file ? NULL : variable_get("SSL_CERT_DIR");

	file = file ?: variable_get("SSL_CERT_FILE");
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && !file && !directory; i++)
		if (access(system_bundles[i], F_OK) == 0)
			file = system_bundles[i];
	if (!file && !directory)
		return failure_set(
			failure, FAILURE_TLS,
			"this system has no certificates to trust; install ca-certificates, or give --ca-file");
	if (!SSL_CTX_load_verify_locations(context, file, directory))
		return failure_set(
			failure, FAILURE_TLS,
			"cannot read the certificates in %s: %s; give --ca-file a file in PEM format",
			file ?: directory, first_error());
	return 0;
}

int tls_context_new(const char *ca_path, SSL_CTX **ret, struct failure *failure)
{
	scoped(SSL_CTX_free_p) SSL_CTX *context = NULL;
	int err;

	/* The host's configuration may load modules, and the pusher may outlive exit(). */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
	ERR_clear_error();
	context = SSL_CTX_new(TLS_client_method());
	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
		return failure_set(failure, FAILURE_TLS, "cannot start OpenSSL: %s", first_error());
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	/* A reply's status is what counts, and HTTP tells of a body that is cut short. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	/* So that --ca-file may hold an intermediate, as with curl. */
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
	err = load_trusted(context, ca_path, failure);
	if (!err)
		*ret = take(context);
	return err;
}

SSL *tls_session_new(SSL_CTX *context, int fd, const char *host)
{
	scoped(SSL_free_p) SSL *session = SSL_new(context);
	X509_VERIFY_PARAM *checks;

	if (!session || !SSL_set_fd(session, fd))
		return NULL;
	checks = SSL_get0_param(session);
	X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	/* RFC 6066 allows no address as a server's name. */
	if (!X509_VERIFY_PARAM_set1_ip_asc(checks, host) &&
	    !(X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
	      SSL_set_tlsext_host_name(session, host)))
		return NULL;
	return take(session);
}

int tls_explain(const SSL *session, const char *url_option, struct failure *failure)
{
	long verdict = SSL_get_verify_result(session);
	const char *remedy = "give --ca-file with the certificate of its authority";

	if (verdict == X509_V_OK)
		return failure_set(failure, FAILURE_TLS,
				   "TLS failed: %s; check that the port speaks HTTPS",
				   first_error());
	if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
		return failure_set(
			failure, FAILURE_TLS,
			"its certificate is refused: %s; give %s a name that the certificate has",
			X509_verify_cert_error_string(verdict), url_option);
	if (verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID)
		remedy = "renew it, or set this machine's clock";
	return failure_set(failure, FAILURE_TLS, "its certificate is refused: %s; %s",
			   X509_verify_cert_error_string(verdict), remedy);
}
