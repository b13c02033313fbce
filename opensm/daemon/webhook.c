#include "daemon/webhook.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>

enum { BACKLOG_MAX = 10000, EVENTS_PER_POST = 100, LINES_PER_POST = 20 };
enum { POST_LIMIT_S = 10, GAP_MIN_S = 1, GAP_MAX_S = 60, CLOSE_PATIENCE_S = 1 };
enum { HTTP_REDIRECTION = 300, HTTP_BAD_REQUEST = 400, HTTP_TOO_LARGE = 413 };

static const struct event_type failed = { "webhook_failed", SEVERITY_WARNING };
static const struct event_type recovered = { "webhook_recovered", SEVERITY_INFO };

/* clang-format off */
#define CURL_FUNCTIONS(EACH) \
	EACH(easy_cleanup) EACH(easy_getinfo) EACH(easy_init) EACH(easy_perform) EACH(easy_setopt) \
	EACH(easy_strerror)
/* clang-format on */
#define CURL_POINTER(name) typeof(curl_##name) *(name);
#define AND_FIND(name) &&(curl.name = dlsym(library, "curl_" #name))

static struct {
	CURL_FUNCTIONS(CURL_POINTER)
} curl;

struct webhook {
	struct log *log;
	unsigned level;
	GThread *poster; /* NULL until the first event */

	GMutex lock;
	GCond changed;
	char *url;	/* only the loop writes it */
	GQueue backlog; /* of json_t */
	uint64_t dropped;
	int64_t close_by_us; /* 0 until it is closing */
};

static int is_overdue(void *arg, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
		      curl_off_t sent)
{
	struct webhook *webhook = arg;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&webhook->lock);

	return locked && webhook->close_by_us && g_get_monotonic_time() > webhook->close_by_us;
}

static size_t discard(char *bytes, size_t size, size_t count, void *arg)
{
	return size * count;
}

/* Returns NULL, or the cause for g_free(). It never quotes the URL, which may hold a secret. */
static char *post(struct webhook *webhook, const char *url, const char *body, long *status)
{
	static char content_type[] = "Content-Type: application/json", no_expect[] = "Expect:";
	struct curl_slist last = { no_expect }, headers = { content_type, &last };
	void *library = dlopen("libcurl.so.4", RTLD_NOW);

	if (!(library CURL_FUNCTIONS(AND_FIND)))
		return g_strdup_printf("%s; install libcurl", dlerror());

	CURL *request = curl.easy_init();

	curl.easy_setopt(request, CURLOPT_URL, url);
	curl.easy_setopt(request, CURLOPT_POSTFIELDS, body);
	curl.easy_setopt(request, CURLOPT_HTTPHEADER, &headers);
	curl.easy_setopt(request, CURLOPT_USERAGENT, "ibsmd/" IBSMD_VERSION);
	curl.easy_setopt(request, CURLOPT_TIMEOUT, (long)POST_LIMIT_S);
	curl.easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(request, CURLOPT_WRITEFUNCTION, discard);
	curl.easy_setopt(request, CURLOPT_NOPROGRESS, 0L);
	curl.easy_setopt(request, CURLOPT_XFERINFOFUNCTION, is_overdue);
	curl.easy_setopt(request, CURLOPT_XFERINFODATA, webhook);

	CURLcode code = curl.easy_perform(request);

	curl.easy_getinfo(request, CURLINFO_RESPONSE_CODE, status);
	curl.easy_cleanup(request);
	if (code != CURLE_OK)
		return g_strdup(curl.easy_strerror(code));
	return *status < HTTP_REDIRECTION ? NULL : g_strdup_printf("HTTP status %ld", *status);
}

/* "text" is for chat services, where a node's name must not pass for markup or a mention. */
static char *make_body(json_t *events, uint64_t dropped)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t count = json_array_size(events);

	for (size_t i = 0; i < MIN(count, LINES_PER_POST); i++)
		g_string_append_printf(
			text, "%s%s", i ? "\n" : "",
			json_string_value(json_object_get(json_array_get(events, i), "text")));
	if (count > LINES_PER_POST)
		g_string_append_printf(text, "\nand %zu more", count - LINES_PER_POST);
	g_string_replace(text, "&", "&amp;", 0);
	g_string_replace(text, "<", "&lt;", 0);
	g_string_replace(text, ">", "&gt;", 0);
	g_string_replace(text, "](", "]\u200b(", 0);
	g_string_replace(text, "@", "@\u200b", 0);

	g_autofree char *host = g_utf8_make_valid(g_get_host_name(), -1);
	json_auto_t *body = json_pack("{ss ss sI sO}", "text", text->str, "host", host, "dropped",
				      (json_int_t)dropped, "events", events);

	return json_dumps(body, JSON_COMPACT);
}

/* Waits for events, and no less than until `not_before_us`. Returns the URL; NULL at the end. */
static char *next_post(struct webhook *webhook, json_t *events, uint64_t *dropped,
		       int64_t not_before_us, bool failing)
{
	g_mutex_lock(&webhook->lock);
	while (!webhook->close_by_us &&
	       g_cond_wait_until(&webhook->changed, &webhook->lock, not_before_us))
		continue;
	while (!webhook->close_by_us &&
	       !(webhook->url && (webhook->backlog.length || json_array_size(events))))
		g_cond_wait(&webhook->changed, &webhook->lock);
	while (webhook->backlog.length && json_array_size(events) < EVENTS_PER_POST)
		json_array_append_new(events, g_queue_pop_head(&webhook->backlog));
	*dropped += webhook->dropped;
	webhook->dropped = 0;

	bool gives_up =
		webhook->close_by_us && (failing || g_get_monotonic_time() > webhook->close_by_us);
	char *url = json_array_size(events) && !gives_up ? g_strdup(webhook->url) : NULL;

	g_mutex_unlock(&webhook->lock);
	return url;
}

static void *post_backlog(void *arg)
{
	struct webhook *webhook = arg;
	json_auto_t *events = json_array();
	uint64_t dropped = 0;
	int64_t not_before_us = 0;
	unsigned gap_s = GAP_MIN_S;

	for (char *url;
	     (url = next_post(webhook, events, &dropped, not_before_us, gap_s > GAP_MIN_S));
	     g_free(url)) {
		long status = 0;
		g_autofree char *body = make_body(events, dropped);
		g_autofree char *cause = post(webhook, url, body, &status);
		g_autofree char *complaint =
			g_strconcat("cannot post to webhook_url: ", cause, NULL);

		if (cause && gap_s == GAP_MIN_S)
			log_urgent(webhook->log, &failed, complaint);
		else if (!cause && gap_s > GAP_MIN_S)
			log_urgent(webhook->log, &recovered, "posting to webhook_url works again");

		/* A post that is refused for what it holds would block all that follow it. */
		if (!cause || status == HTTP_BAD_REQUEST || status == HTTP_TOO_LARGE) {
			dropped = cause ? dropped + json_array_size(events) : 0;
			json_array_clear(events);
		}
		gap_s = cause ? MIN(2 * gap_s, GAP_MAX_S) : GAP_MIN_S;
		not_before_us = g_get_monotonic_time() + gap_s * G_TIME_SPAN_SECOND;
	}
	return NULL;
}

void webhook_event(void *arg, const struct event *event)
{
	struct webhook *webhook = arg;

	if (!webhook->url || event->type->severity > webhook->level)
		return;
	g_mutex_lock(&webhook->lock);
	if (webhook->backlog.length < BACKLOG_MAX)
		g_queue_push_tail(&webhook->backlog, event_json(event));
	else
		webhook->dropped++;
	g_cond_signal(&webhook->changed);
	g_mutex_unlock(&webhook->lock);
	if (!webhook->poster)
		webhook->poster = g_thread_new("webhook", post_backlog, webhook);
}

struct webhook *webhook_new(struct log *log, const struct config *config)
{
	struct webhook *webhook = g_new0(struct webhook, 1);

	webhook->log = log;
	g_mutex_init(&webhook->lock);
	g_cond_init(&webhook->changed);
	webhook_configure(webhook, config);
	return webhook;
}

void webhook_configure(struct webhook *webhook, const struct config *config)
{
	g_mutex_lock(&webhook->lock);
	g_free(webhook->url);
	webhook->url = g_strdup(config->webhook_url);
	webhook->level = config->webhook_level;
	g_cond_signal(&webhook->changed);
	g_mutex_unlock(&webhook->lock);
}

void webhook_free(struct webhook *webhook)
{
	g_mutex_lock(&webhook->lock);
	webhook->close_by_us = g_get_monotonic_time() + CLOSE_PATIENCE_S * G_TIME_SPAN_SECOND;
	g_cond_signal(&webhook->changed);
	g_mutex_unlock(&webhook->lock);
	if (webhook->poster)
		g_thread_join(webhook->poster);
	g_queue_clear_full(&webhook->backlog, (GDestroyNotify)json_delete);
	g_cond_clear(&webhook->changed);
	g_mutex_clear(&webhook->lock);
	g_free(webhook->url);
	g_free(webhook);
}
