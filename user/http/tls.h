/* Whom to trust, and sessions that check their server. Nothing else starts OpenSSL. */
#pragma once

#include <openssl/ssl.h>

#include "http/failure.h"

/* Trusts the certificates in ca_path, or with NULL the system's. The caller frees *ret. */
int tls_context_new(const char *ca_path, SSL_CTX **ret, struct failure *failure);

/* Its handshake fails unless the chain is trusted and names `host`. NULL for lack of memory. */
SSL *tls_session_new(SSL_CTX *context, int fd, const char *host);

/* Describes the session's last error of the protocol or of a certificate. Returns -EIO. */
int tls_explain(const SSL *session, const char *url_option, struct failure *failure);
