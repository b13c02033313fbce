#include "api/login.h"

#include <arpa/inet.h>
#include <crypt.h>

#include "api/digest.h"
#include "api/routes.h"

enum { IPV6_NETWORK_BYTES = 8 };

static const struct event_type login_failed = { "api_login_failed", SEVERITY_WARNING,
						RATE_LIMITED };

struct known_password {
	char *hash; /* that it was found to fit */
	struct digest digest;
};

struct logins {
	struct sm *sm;
	char *key;	   /* random, for fingerprint() */
	GHashTable *known; /* a user to struct known_password */
	GHashTable *debts; /* a source to the time when all its failures are forgiven, in ms */
	uint64_t pruned_ms;
	GQueue checks;	       /* that wait for the worker */
	struct check *hashing; /* the one that is with it */
};

struct check {
	struct logins *logins;
	char *source, *user, *password;
	char *hash; /* to compare with */
	bool fits;
	login_fn *then; /* NULL once it is cancelled */
	void *arg;
};

const char *login_secret(const struct config *config, const char *user)
{
	if (!*user)
		return config->api.token;
	return config->api.users ? g_hash_table_lookup(config->api.users, user) : NULL;
}

/* Secrets are compared by these, so the time taken shows neither their length nor their start. */
static struct digest fingerprint(const struct logins *logins, const char *secret)
{
	return digest_of(logins->key, secret, strlen(secret));
}

/* Whose failures count together. One IPv6 host may use any address of its network. */
static char *source_of(const char *address)
{
	struct in6_addr ip;
	char network[INET6_ADDRSTRLEN];

	if (inet_pton(AF_INET6, address, &ip) != 1 || IN6_IS_ADDR_V4MAPPED(&ip) ||
	    IN6_IS_ADDR_LOOPBACK(&ip))
		return g_strdup(address);
	memset(ip.s6_addr + IPV6_NETWORK_BYTES, 0, sizeof(ip) - IPV6_NETWORK_BYTES);
	return g_strconcat(inet_ntop(AF_INET6, &ip, network, sizeof(network)), "/64", NULL);
}

static uint64_t forgiven_at_ms(const struct logins *logins, const char *source)
{
	const uint64_t *at_ms = g_hash_table_lookup(logins->debts, source);

	return MAX(at_ms ? *at_ms : 0, loop_now_ms(logins->sm->loop));
}

static bool is_barred(const struct logins *logins, const char *source)
{
	return forgiven_at_ms(logins, source) >
	       loop_now_ms(logins->sm->loop) +
		       (uint64_t)(LOGIN_FAILURES_MAX - 1) * LOGIN_FAILURE_INTERVAL_MS;
}

static gboolean is_forgiven(void *source, void *at_ms, void *now_ms)
{
	return *(uint64_t *)at_ms <= *(uint64_t *)now_ms;
}

static void note_failure(struct logins *logins, const char *source)
{
	uint64_t now_ms = loop_now_ms(logins->sm->loop);
	uint64_t at_ms = forgiven_at_ms(logins, source) + LOGIN_FAILURE_INTERVAL_MS;

	if (now_ms - logins->pruned_ms >= LOGIN_FAILURE_INTERVAL_MS) {
		g_hash_table_foreach_remove(logins->debts, is_forgiven, &now_ms);
		logins->pruned_ms = now_ms;
	}
	g_hash_table_insert(logins->debts, g_strdup(source), g_memdup2(&at_ms, sizeof(at_ms)));
	/* The name is left out, since a password is often typed in its place. */
	emit(logins->sm->events, &login_failed, NULL,
	     "API login refused: wrong token, user or password from %s", source);
}

static void free_check(struct check *check)
{
	if (check->password)
		explicit_bzero(check->password, strlen(check->password));
	g_free(check->password);
	g_free(check->source);
	g_free(check->user);
	g_free(check->hash);
	g_free(check);
}

static void end_check(struct check *check, enum api_status status)
{
	if (status == API_UNAUTHORIZED)
		note_failure(check->logins, check->source);
	if (check->then)
		check->then(check->arg, status, status == API_OK ? check->user : NULL);
	free_check(check);
}

/* Ends the check if that needs no hash. A barred source learns nothing, even of a right password.
 */
static bool end_at_once(struct check *check)
{
	struct logins *logins = check->logins;
	const struct known_password *known = g_hash_table_lookup(logins->known, check->user);

	if (is_barred(logins, check->source))
		end_check(check, API_TOO_MANY_FAILURES);
	else if (known && !g_strcmp0(known->hash, login_secret(logins->sm->config, check->user)) &&
		 same_digest(known->digest, fingerprint(logins, check->password)))
		end_check(check, API_OK);
	else
		return false;
	return true;
}

static void compute_hash(void *arg)
{
	struct check *check = arg;
	g_autofree struct crypt_data *scratch = g_new0(struct crypt_data, 1);
	const char *hash = crypt_rn(check->password, check->hash, scratch, sizeof(*scratch));

	check->fits = hash && same_digest(digest_of("", hash, strlen(hash)),
					  digest_of("", check->hash, strlen(check->hash)));
}

static void start_next(struct logins *logins);

static void hash_computed(void *arg)
{
	struct check *check = arg;
	struct logins *logins = check->logins;

	if (!logins) {
		free_check(check);
		return;
	}

	/* The hash was another user's, or a reload has replaced it. */
	bool right = check->fits &&
		     !g_strcmp0(check->hash, login_secret(logins->sm->config, check->user));

	if (right) {
		struct known_password known = { g_strdup(check->hash),
						fingerprint(logins, check->password) };

		g_hash_table_insert(logins->known, g_strdup(check->user),
				    g_memdup2(&known, sizeof(known)));
	}
	logins->hashing = NULL;
	end_check(check, right ? API_OK : API_UNAUTHORIZED);
	start_next(logins);
}

/* An unknown user gets another's hash, so that the time taken does not tell who exists. */
static const char *hash_to_try(const struct config *config, const char *user)
{
	void *hash = (void *)login_secret(config, user);
	GHashTableIter each;

	if (!hash && config->api.users) {
		g_hash_table_iter_init(&each, config->api.users);
		g_hash_table_iter_next(&each, NULL, &hash);
	}
	return hash ?: "*";
}

static void start_next(struct logins *logins)
{
	while (!logins->hashing && logins->checks.length) {
		struct check *check = g_queue_pop_head(&logins->checks);

		if (end_at_once(check))
			continue;
		check->hash = g_strdup(hash_to_try(logins->sm->config, check->user));
		logins->hashing = check;
		loop_offload(logins->sm->loop, compute_hash, hash_computed, check);
	}
}

/* HTTP Basic: USER:PASSWORD in base 64. */
static bool read_password(struct check *check, const char *encoded)
{
	size_t size;
	g_autofree char *pair = (char *)g_base64_decode(encoded, &size);
	const char *colon = memchr(pair, ':', size);
	bool sound = colon && colon != pair && !memchr(pair, 0, size);

	if (sound) {
		check->user = g_strndup(pair, colon - pair);
		check->password = g_strndup(colon + 1, pair + size - colon - 1);
	}
	explicit_bzero(pair, size);
	return sound;
}

/* What follows the scheme; NULL if the header has another. */
static const char *after_scheme(const char *header, const char *scheme)
{
	if (g_ascii_strncasecmp(header, scheme, strlen(scheme)))
		return NULL;
	return header + strlen(scheme) + strspn(header + strlen(scheme), " ");
}

void login_check(struct logins *logins, const char *address, const char *header, unsigned accepted,
		 login_fn *then, void *arg)
{
	if (!header) {
		then(arg, API_UNAUTHORIZED, NULL); /* no guess: many clients first ask without */
		return;
	}

	struct check *check = g_new(struct check, 1);
	const char *basic = after_scheme(header, "Basic "),
		   *given = basic ?: after_scheme(header, "Bearer "),
		   *token = accepted & TAKES_TOKEN ? logins->sm->config->api.token : NULL;

	*check = (struct check){ logins, source_of(address), .then = then, .arg = arg };
	if (is_barred(logins, check->source)) {
		end_check(check, API_TOO_MANY_FAILURES);
	} else if (token && given &&
		   same_digest(fingerprint(logins, given), fingerprint(logins, token))) {
		check->user = g_strdup("");
		end_check(check, API_OK);
	} else if (!(accepted & TAKES_PASSWORD) || !basic || !read_password(check, basic)) {
		end_check(check, API_UNAUTHORIZED);
	} else if (!end_at_once(check)) {
		g_queue_push_tail(&logins->checks, check);
		start_next(logins);
	}
}

void login_cancel(struct logins *logins, void *arg)
{
	if (logins->hashing && logins->hashing->arg == arg)
		logins->hashing->then = NULL;
	for (GList *at = logins->checks.head; at; at = at->next) {
		if (((struct check *)at->data)->arg != arg)
			continue;
		free_check(at->data);
		g_queue_delete_link(&logins->checks, at);
		return;
	}
}

static void free_known(void *arg)
{
	g_autofree struct known_password *known = arg;

	g_free(known->hash);
}

struct logins *logins_new(struct sm *sm)
{
	struct logins *logins = g_new0(struct logins, 1);

	logins->sm = sm;
	logins->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_known);
	logins->debts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	logins->key = g_strdup_printf("%" PRIx64 "%" PRIx64, loop_random(sm->loop),
				      loop_random(sm->loop));
	return logins;
}

void logins_free(struct logins *logins)
{
	if (logins->hashing)
		logins->hashing->logins = NULL;
	g_hash_table_unref(logins->known);
	g_hash_table_unref(logins->debts);
	g_free(logins->key);
	g_free(logins);
}
