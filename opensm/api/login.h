/*
 * Checks the credentials of requests against those in the config, and slows down guessing.
 *
 * A password's hash is slow to compute on purpose. So a worker computes it, one at a time, and a
 * password that was right is remembered until its user's hash changes.
 */
#pragma once

#include "api/request.h"
#include "core/sm.h"

/* An address may fail so many times at once, and once more for each interval that passes. */
enum { LOGIN_FAILURES_MAX = 20, LOGIN_FAILURE_INTERVAL_MS = 1000 };

struct logins;

/* `user` is NULL unless the status is API_OK; "" is the holder of the token. */
typedef void login_fn(void *arg, enum api_status status, const char *user);

struct logins *logins_new(struct sm *sm);
/* After every check has ended or been cancelled. */
void logins_free(struct logins *logins);

/*
 * `header` is the Authorization header or NULL, and `accepted` those of enum credential that will
 * do. `then` is called once, perhaps before this returns, unless the check is cancelled.
 */
void login_check(struct logins *logins, const char *address, const char *header, unsigned accepted,
		 login_fn *then, void *arg);
void login_cancel(struct logins *logins, void *arg);

/* What a config holds for a user: the token, or the password's hash. NULL if nothing. */
const char *login_secret(const struct config *config, const char *user);

static inline bool login_is_viewer(const struct config *config, const char *user)
{
	return config->api.viewers && g_hash_table_contains(config->api.viewers, user);
}
