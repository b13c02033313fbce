/*
 * libmicrohttpd runs on our loop, in turns like any client. A scrape's connection is suspended
 * while the next slice of its text is waiting for its own turn.
 */
#include "console/http.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "console/call.h"
#include "console/mhd.h"

enum { CONNECTIONS_MAX = 32, IDLE_LIMIT_S = 15, BLOCK_BYTES = 64 * 1024 };

struct http {
	struct console_scheduler *scheduler;
	struct MHD_Daemon *daemon;
	uv_poll_t poll;
	struct turn turn;
	struct timer *timer;
	GQueue scrapes;
	GQueue connections; /* of struct MHD_Connection, the oldest first */
};

struct scrape {
	struct http *http;
	struct MHD_Connection *connection;
	struct turn turn;
	struct call *call; /* NULL once all the text has been made */
	GString *out;
	size_t sent;
	bool suspended;
};

static void want_turn(void *arg)
{
	struct http *http = arg;

	scheduler_queue(http->scheduler, &http->turn);
}

static void ready(uv_poll_t *poll, int status, int events)
{
	want_turn(poll->data);
}

static void run(void *arg)
{
	struct http *http = arg;
	MHD_UNSIGNED_LONG_LONG timeout_ms;

	mhd.run(http->daemon);
	if (mhd.get_timeout(http->daemon, &timeout_ms) == MHD_YES)
		timer_start(http->timer, timeout_ms);
}

static void resume(struct scrape *scrape)
{
	if (scrape->suspended)
		mhd.resume_connection(scrape->connection);
	scrape->suspended = false;
}

static void make_slice(void *arg)
{
	struct scrape *scrape = arg;
	enum call_progress progress = call_run(scrape->call, scrape->out);

	if (progress == CALL_DONE)
		g_clear_pointer(&scrape->call, call_free);
	if (scrape->out->len || !scrape->call) {
		resume(scrape);
		want_turn(scrape->http);
	} else if (progress == CALL_MORE) {
		scheduler_queue(scrape->http->scheduler, &scrape->turn);
	}
}

static ssize_t read_text(void *arg, uint64_t position, char *buffer, size_t size)
{
	struct scrape *scrape = arg;
	size_t count = MIN(size, scrape->out->len - scrape->sent);

	if (count) {
		memcpy(buffer, scrape->out->str + scrape->sent, count);
		scrape->sent += count;
		return (ssize_t)count;
	}
	if (!scrape->call)
		return MHD_CONTENT_READER_END_OF_STREAM;
	g_string_truncate(scrape->out, 0);
	scrape->sent = 0;
	scrape->suspended = true;
	mhd.suspend_connection(scrape->connection);
	scheduler_queue(scrape->http->scheduler, &scrape->turn);
	return 0;
}

static void free_scrape(void *arg)
{
	struct scrape *scrape = arg;

	g_queue_remove(&scrape->http->scrapes, scrape);
	scheduler_leave(scrape->http->scheduler, &scrape->turn);
	g_clear_pointer(&scrape->call, call_free);
	g_string_free(scrape->out, true);
	g_free(scrape);
}

static struct MHD_Response *start_scrape(struct http *http, struct MHD_Connection *connection)
{
	const char *request =
		mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "brief") ?
			"{\"command\":\"metrics\",\"brief\":true}" :
			"{\"command\":\"metrics\"}";
	struct scrape *scrape = g_new(struct scrape, 1);

	*scrape = (struct scrape){
		http, connection, { make_slice, scrape }, .out = g_string_new(NULL)
	};
	scrape->call = call_new(http->scheduler, request, strlen(request), false, &scrape->turn);
	scrape->call->plain = true;
	g_queue_push_tail(&http->scrapes, scrape);
	return mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_text, scrape,
						 free_scrape);
}

static enum MHD_Result answer(void *http, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **context)
{
	static char hint[] = "ibsmd answers only GET /metrics\n";
	unsigned status = MHD_HTTP_OK;

	if (strcmp(url, "/metrics") != 0)
		status = MHD_HTTP_NOT_FOUND;
	else if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 &&
		 strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		status = MHD_HTTP_METHOD_NOT_ALLOWED;

	struct MHD_Response *response =
		status == MHD_HTTP_OK ?
			start_scrape(http, connection) :
			mhd.create_response_from_buffer(strlen(hint), hint, MHD_RESPMEM_PERSISTENT);

	mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");

	enum MHD_Result result = mhd.queue_response(connection, status, response);

	mhd.destroy_response(response);
	return result;
}

static bool is_scraping(const struct http *http, const struct MHD_Connection *connection)
{
	for (GList *at = http->scrapes.head; at; at = at->next)
		if (((struct scrape *)at->data)->connection == connection)
			return true;
	return false;
}

/* Keeps a place free for the next scrape, at the cost of the oldest idle client. */
static void make_room(struct http *http)
{
	for (GList *at = http->connections.head; at != http->connections.tail; at = at->next) {
		if (is_scraping(http, at->data))
			continue;
		shutdown(mhd.get_connection_info(at->data, MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
		return;
	}
}

static void connection_changed(void *arg, struct MHD_Connection *connection, void **context,
			       enum MHD_ConnectionNotificationCode change)
{
	struct http *http = arg;

	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		g_queue_push_tail(&http->connections, connection);
		if (http->connections.length == CONNECTIONS_MAX)
			make_room(http);
		return;
	}
	g_queue_remove(&http->connections, connection);
	/* At its limit libmicrohttpd stops listening, and starts again only in its next run. */
	want_turn(http);
}

static int listen_at(const struct addrinfo *at)
{
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;

	if (fd < 0 || (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
		       !bind(fd, at->ai_addr, at->ai_addrlen) && !listen(fd, CONNECTIONS_MAX)))
		return fd;

	int cause = errno;

	close(fd);
	errno = cause;
	return -1;
}

static int open_socket(const char *address, GError **error)
{
	const char *colon = strrchr(address, ':');
	size_t bracket = *address == '[' && colon && colon[-1] == ']';
	g_autofree char *host =
		colon ? g_strndup(address + bracket, colon - address - 2 * bracket) : NULL;
	bool loopback = !host || !*host || !strcmp(host, "localhost");
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				  .ai_socktype = SOCK_STREAM },
			*found;

	if (getaddrinfo(loopback ? "127.0.0.1" : host, colon ? colon + 1 : address, &hints,
			&found)) {
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
				    "give a port, or a numeric address and a port");
		return -1;
	}

	int fd = listen_at(found);

	if (fd < 0)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, g_strerror(errno));
	freeaddrinfo(found);
	return fd;
}

struct http *http_open(uv_loop_t *uv, struct console_scheduler *scheduler, const char *address,
		       GError **error)
{
	int fd = mhd_load(error) ? open_socket(address, error) : -1;

	if (fd < 0)
		return NULL;

	struct http *http = g_new0(struct http, 1);

	http->daemon = mhd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, answer, http,
		MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_NOTIFY_CONNECTION,
		connection_changed, http, MHD_OPTION_END);
	if (!http->daemon) {
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
				    "libmicrohttpd did not start");
		g_free(http);
		return NULL;
	}
	http->scheduler = scheduler;
	http->turn = (struct turn){ run, http };
	http->timer = timer_new(scheduler->sm->loop, want_turn, http);
	uv_poll_init(uv, &http->poll,
		     mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
	http->poll.data = http;
	uv_poll_start(&http->poll, UV_READABLE, ready);
	return http;
}

static void closed(uv_handle_t *handle)
{
	g_free(handle->data);
}

void http_close(struct http *http)
{
	for (GList *at = http->scrapes.head; at; at = at->next)
		resume(at->data);
	uv_close((uv_handle_t *)&http->poll, closed);
	mhd.stop_daemon(http->daemon);
	scheduler_leave(http->scheduler, &http->turn);
	timer_free(http->timer);
}
