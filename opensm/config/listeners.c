/* No message here quotes a line of a file, since any line may hold a secret. */
#include "config/listeners.h"

#include <dlfcn.h>
#include <gnutls/gnutls.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>

#include "config/builder.h"

/* GnuTLS is loaded only if there is a certificate, since it adds a third to a small daemon. */
#define TLS_LIBRARY "libgnutls.so.30"
#define TLS(library, name) ((typeof(gnutls_##name) *)dlsym(library, "gnutls_" #name))

enum { CREDENTIALS_SIZE_MAX = 1 << 20, TOKEN_LENGTH_MAX = 1024, SHORT_TOKEN_LENGTH = 16 };

socklen_t parse_listen_address(const char *text, struct sockaddr_storage *address, GError **error)
{
	const char *colon = strrchr(text, ':');
	size_t bracket = *text == '[' && colon && colon[-1] == ']';
	g_autofree char *host =
		colon ? g_strndup(text + bracket, colon - text - 2 * bracket) : NULL;
	bool loopback = !host || !*host || !strcmp(host, "localhost");
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				  .ai_socktype = SOCK_STREAM },
			*found;

	if (getaddrinfo(loopback ? "127.0.0.1" : host, colon ? colon + 1 : text, &hints, &found)) {
		fail(error, "give a port, or a numeric address and a port");
		return 0;
	}

	socklen_t size = found->ai_addrlen;

	memcpy(address, found->ai_addr, size);
	freeaddrinfo(found);
	return size;
}

static bool is_loopback(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
	       IN_LOOPBACKNET;
}

static bool check_port(struct builder *builder, const char *option, const char *address,
		       GError **error)
{
	return !address ||
	       parse_unsigned(strchr(address, ':') ? strrchr(address, ':') + 1 : address, 0,
			      UINT16_MAX, &(unsigned){ 0 }, NULL) ||
	       fail(error, "%s: %s: %s is neither PORT nor ADDRESS:PORT",
		    builder_origin(builder, option)->place, option, quote(address).text);
}

static bool is_one_word(const char *text)
{
	while (g_ascii_isgraph(*text))
		text++;
	return !*text;
}

bool parse_api_token(struct builder *builder, const char *file, char *text, GError **error)
{
	const char *token = g_strstrip(text);

	if (!*token || !is_one_word(token) || strlen(token) > TOKEN_LENGTH_MAX)
		return fail(
			error,
			"%s: must hold the token alone: one word of at most %u ASCII characters, such as `openssl rand -hex 24` prints",
			file, TOKEN_LENGTH_MAX);
	if (strlen(token) < SHORT_TOKEN_LENGTH)
		builder_warn(builder, "%s: a token of under %u characters is easy to guess", file,
			     SHORT_TOKEN_LENGTH);
	builder->config->api.token = g_strdup(token);
	return true;
}

/* yescrypt, bcrypt, SHA-256 or SHA-512, each with a hash of its full length. */
static bool is_password_hash(const char *text)
{
	return g_regex_match_simple("^\\$(y\\$[^$]+\\$[^$]*\\$[./\\w]{43}|"
				    "2[aby]\\$\\d\\d\\$[./\\w]{53}|"
				    "5\\$(rounds=\\d+\\$)?[^$]*\\$[./\\w]{43}|"
				    "6\\$(rounds=\\d+\\$)?[^$]*\\$[./\\w]{86})$",
				    text, G_REGEX_RAW, 0);
}

static bool add_user(struct api_settings *api, char *line, GError **error)
{
	const char *name = next_item(&line, ':'), *hash = line ? next_item(&line, ':') : "";

	if (!*name || !check_name(name, NULL) || !is_password_hash(hash))
		return fail(
			error,
			"expected NAME:HASH, with a hash from `openssl passwd -6`, `htpasswd -nB` or `mkpasswd`");
	if (line && g_ascii_strcasecmp(g_strstrip(line), "viewer") != 0)
		return fail(error, "only the word viewer may follow NAME:HASH and a colon");
	if (line)
		g_hash_table_add(api->viewers, g_strdup(name));
	return g_hash_table_insert(api->users, g_strdup(name), g_strdup(hash)) ||
	       fail(error, "the user %s is listed twice", quote(name).text);
}

bool parse_api_users(struct builder *builder, const char *file, char *text, GError **error)
{
	GHashTable *users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct lines lines = { text };

	builder->config->api.users = users;
	builder->config->api.viewers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (char *line; (line = next_line(&lines));)
		if (!add_user(&builder->config->api, line, error))
			return fail_in(error, file, lines.number);
	if (!g_hash_table_size(users))
		builder_warn(builder, "%s: lists no user", file);
	return true;
}

static bool keep_certificate(struct builder *builder, const char *file, char *text, GError **error)
{
	builder->config->api.certificate = g_strdup(text);
	return true;
}

static bool keep_key(struct builder *builder, const char *file, char *text, GError **error)
{
	builder->config->api.key = g_strdup(text);
	return true;
}

static bool read_credentials(struct builder *builder, const char *path, parser_fn *parse,
			     GError **error)
{
	if (!path)
		return true;

	g_autofree char *text = read_text(path, CREDENTIALS_SIZE_MAX, error);
	struct stat status;

	if (!text)
		return false;
	g_ptr_array_add(builder->config->files, g_strdup(path));
	if (parse != keep_certificate && !stat(path, &status) && status.st_mode & S_IROTH)
		builder_warn(builder,
			     "%s: has secrets, and every user may read it; run chmod o-r on it",
			     path);
	return parse(builder, path, text, error);
}

static bool check_certificate(const struct api_settings *api, GError **error)
{
	gnutls_datum_t certificate = { (uint8_t *)api->certificate, strlen(api->certificate) },
		       key = { (uint8_t *)api->key, strlen(api->key) };
	gnutls_certificate_credentials_t pair;
	void *tls = dlopen(TLS_LIBRARY, RTLD_NOW);

	if (!tls)
		return fail(error, "%s: %s; install GnuTLS", api->certificate_file, dlerror());

	int code = TLS(tls, certificate_allocate_credentials)(&pair);

	if (code >= 0) {
		code = TLS(tls, certificate_set_x509_key_mem)(pair, &certificate, &key,
							      GNUTLS_X509_FMT_PEM);
		TLS(tls, certificate_free_credentials)(pair);
	}
	return code >= 0 ||
	       fail(error,
		    "%s, %s: these are not a certificate and its key, in PEM with no passphrase: %s",
		    api->certificate_file, api->key_file, TLS(tls, strerror)(code));
}

static bool check_api_options(const struct api_settings *api, GError **error)
{
	struct sockaddr_storage address;

	if (!parse_listen_address(api->listen, &address, error))
		return false;
	if (!api->token_file && !api->users_file)
		return fail(error,
			    "the API needs credentials; set api_token_file or api_users_file");
	if (!api->certificate_file != !api->key_file)
		return fail(error, "TLS needs both api_certificate_file and api_key_file");
	return api->key_file || is_loopback(&address) ||
	       fail(error,
		    "%s is not on loopback, so it needs TLS; set api_certificate_file and api_key_file",
		    quote(api->listen).text);
}

static bool check_webhook(struct builder *builder, GError **error)
{
	const char *url = builder->config->webhook_url;

	return !url || g_regex_match_simple("^https?://[^/\\s]\\S*$", url, G_REGEX_CASELESS, 0) ||
	       fail(error,
		    "%s: webhook_url must start with http:// or https://, and have no blanks",
		    builder_origin(builder, "webhook_url")->place);
}

bool finish_listeners(struct builder *builder, GError **error)
{
	const struct api_settings *api = &builder->config->api;

	if (!check_webhook(builder, error) ||
	    !check_port(builder, "metrics_listen", builder->config->metrics_listen, error) ||
	    !check_port(builder, "api_listen", api->listen, error))
		return false;
	if (!api->listen)
		return true;
	if (!check_api_options(api, error)) {
		g_prefix_error(error,
			       "%s: api_listen: ", builder_origin(builder, "api_listen")->place);
		return false;
	}
	return read_credentials(builder, api->token_file, parse_api_token, error) &&
	       read_credentials(builder, api->users_file, parse_api_users, error) &&
	       read_credentials(builder, api->certificate_file, keep_certificate, error) &&
	       read_credentials(builder, api->key_file, keep_key, error) &&
	       (!api->key || check_certificate(api, error));
}

void clear_api_credentials(struct api_settings *api)
{
	g_free(api->token);
	g_clear_pointer(&api->users, g_hash_table_unref);
	g_clear_pointer(&api->viewers, g_hash_table_unref);
	g_free(api->certificate);
	g_free(api->key);
}
