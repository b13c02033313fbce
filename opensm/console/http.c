/*
 * libmicrohttpd runs on our loop, in turns like any client. A connection is suspended while it
 * waits for its service's reply, or for the next slice of a command's text.
 */
#include "console/http.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "console/call.h"
#include "console/mhd.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum { BLOCK_BYTES = 64 * 1024 };

struct http {
	struct console_scheduler *scheduler;
	const struct http_service *service;
	void *arg;
	struct MHD_Daemon *daemon;
	uv_poll_t poll;
	struct turn turn;
	struct timer *timer;
	GQueue connections; /* the one that has waited longest for a request first */
};

/* Which connection gives way to a new one: the lowest. */
enum worth { NEVER_ADMITTED, ADMITTED_BEFORE, BEING_SERVED, CLOSING };

struct connection {
	struct http *http;
	struct MHD_Connection *handle;
	GList link;
	enum worth worth;
	bool suspended;
};

struct request {
	struct http_request public; /* first, so that request_of() can cast */
	struct connection *connection;
	size_t received; /* of the body, kept or not */
	bool admitted, whole, served;
	unsigned status;
	struct MHD_Response *response;

	/* For a command's text. */
	struct turn turn;
	struct call *call; /* NULL once all of it has been made */
	GString *out;
	size_t sent;
};

static struct request *request_of(struct http_request *request)
{
	return (struct request *)request;
}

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

static void suspend(struct connection *connection)
{
	connection->suspended = true;
	mhd.suspend_connection(connection->handle);
}

static void resume(struct connection *connection)
{
	if (!connection->suspended)
		return;
	connection->suspended = false;
	mhd.resume_connection(connection->handle);
	want_turn(connection->http);
}

const char *http_header(struct http_request *request, const char *name)
{
	return mhd.lookup_connection_value(request_of(request)->connection->handle, MHD_HEADER_KIND,
					   name);
}

const char *http_argument(struct http_request *request, const char *name)
{
	return mhd.lookup_connection_value(request_of(request)->connection->handle,
					   MHD_GET_ARGUMENT_KIND, name);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
	mhd.add_response_header(request_of(request)->response, name, value);
}

static void set_response(struct request *request, unsigned status, const char *type,
			 struct MHD_Response *response)
{
	g_clear_pointer(&request->response, mhd.destroy_response);
	request->status = status;
	request->response = response;
	http_add_header(&request->public, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	resume(request->connection);
}

void http_reply(struct http_request *request, unsigned status, const char *type, GBytes *body)
{
	size_t size;
	void *bytes = g_bytes_unref_to_data(body, &size);

	set_response(request_of(request), status, type,
		     mhd.create_response_from_buffer_with_free_callback(size, bytes, g_free));
}

static void make_slice(void *arg)
{
	struct request *request = arg;
	enum call_progress progress = call_run(request->call, request->out);

	if (progress == CALL_DONE) {
		/* It may have woken itself on the way. */
		scheduler_leave(request->connection->http->scheduler, &request->turn);
		g_clear_pointer(&request->call, call_free);
	}
	if (request->out->len || !request->call)
		resume(request->connection);
	else if (progress == CALL_MORE)
		scheduler_queue(request->connection->http->scheduler, &request->turn);
}

static ssize_t read_slice(void *arg, uint64_t position, char *buffer, size_t size)
{
	struct request *request = arg;
	size_t count = MIN(size, request->out->len - request->sent);

	if (count) {
		memcpy(buffer, request->out->str + request->sent, count);
		request->sent += count;
		return (ssize_t)count;
	}
	if (!request->call)
		return MHD_CONTENT_READER_END_OF_STREAM;
	g_string_truncate(request->out, 0);
	request->sent = 0;
	suspend(request->connection);
	scheduler_queue(request->connection->http->scheduler, &request->turn);
	return 0;
}

void http_reply_with_command(struct http_request *public, const char *type, const char *command,
			     bool plain)
{
	struct request *request = request_of(public);

	request->turn = (struct turn){ make_slice, request };
	request->out = g_string_new(NULL);
	request->call = call_new(request->connection->http->scheduler, command, strlen(command),
				 false, &request->turn);
	request->call->plain = plain;
	set_response(request, MHD_HTTP_OK, type,
		     mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_slice,
						       request, NULL));
}

static void serve_if_ready(struct request *request)
{
	struct http *http = request->connection->http;

	if (!request->admitted || !request->whole || request->served || request->response)
		return;
	request->served = true;
	http->service->serve(http->arg, &request->public);
}

void http_admit(struct http_request *public)
{
	struct request *request = request_of(public);

	request->admitted = true;
	request->connection->worth = MAX(request->connection->worth, BEING_SERVED);
	serve_if_ready(request);
}

static void *new_request(void *http, const char *target, struct MHD_Connection *handle)
{
	struct request *request = g_new0(struct request, 1);
	const struct sockaddr *client =
		mhd.get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;

	request->connection =
		mhd.get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	request->public.target = g_strdup(target ?: "");
	request->public.body = g_string_new(NULL);
	getnameinfo(client, sizeof(struct sockaddr_in6), request->public.address,
		    sizeof(request->public.address), NULL, 0, NI_NUMERICHOST);
	return request;
}

static void free_request(void *arg, struct MHD_Connection *handle, void **context,
			 enum MHD_RequestTerminationCode code)
{
	struct http *http = arg;
	g_autofree struct request *request = g_steal_pointer(context);

	if (!request)
		return;
	if (request->public.method && http->service->end)
		http->service->end(http->arg, &request->public);
	if (request->connection->worth == BEING_SERVED) {
		request->connection->worth = ADMITTED_BEFORE;
		g_queue_unlink(&http->connections, &request->connection->link);
		g_queue_push_tail_link(&http->connections, &request->connection->link);
	}
	scheduler_leave(http->scheduler, &request->turn);
	g_clear_pointer(&request->call, call_free);
	g_clear_pointer(&request->response, mhd.destroy_response);
	if (request->out)
		g_string_free(request->out, true);
	g_string_free(request->public.body, true);
	g_free(request->public.target);
}

static enum MHD_Result send_response(struct request *request)
{
	return mhd.queue_response(request->connection->handle, request->status, request->response);
}

/* A reply that is sent now, before the body, also closes the connection. */
static enum MHD_Result take_headers(struct http *http, struct request *request, const char *method)
{
	const char *length = http_header(&request->public, MHD_HTTP_HEADER_CONTENT_LENGTH);

	request->public.method = method;
	if (!length || g_ascii_strtoull(length, NULL, 10) <= http->service->body_bytes_max) {
		http->service->begin(http->arg, &request->public);
		return MHD_YES;
	}
	if (!http->service->refuse_body)
		return MHD_NO;
	http->service->refuse_body(http->arg, &request->public);
	return send_response(request);
}

/* No reply can be sent in the middle of a body, so one in chunks that runs over is cut off. */
static enum MHD_Result take_body(struct http *http, struct request *request, const char *bytes,
				 size_t *size)
{
	request->received += *size;
	if (request->received > http->service->body_bytes_max)
		return MHD_NO;
	if (!request->response)
		g_string_append_len(request->public.body, bytes, (gssize)*size);
	*size = 0;
	return MHD_YES;
}

static enum MHD_Result answer(void *http, struct MHD_Connection *handle, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **context)
{
	struct request *request = *context;

	if (!request->public.method)
		return take_headers(http, request, method);
	if (*upload_size)
		return take_body(http, request, upload, upload_size);
	request->whole = true;
	serve_if_ready(request);
	if (request->response)
		return send_response(request);
	suspend(request->connection);
	return MHD_YES;
}

/* Keeps a place free for the next client, at the cost of one that is not being served. */
static void make_room(struct http *http)
{
	struct connection *least = NULL;

	for (GList *at = http->connections.head; at != http->connections.tail; at = at->next) {
		struct connection *connection = at->data;

		if (!connection->suspended &&
		    connection->worth < (least ? least->worth : BEING_SERVED))
			least = connection;
	}
	if (!least)
		return;
	least->worth = CLOSING;
	shutdown(mhd.get_connection_info(least->handle, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd,
		 SHUT_RDWR);
}

static void connection_changed(void *arg, struct MHD_Connection *handle, void **context,
			       enum MHD_ConnectionNotificationCode change)
{
	struct http *http = arg;
	struct connection *connection = *context;

	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		*context = connection = g_new(struct connection, 1);
		*connection = (struct connection){ http, handle, { connection } };
		g_queue_push_tail_link(&http->connections, &connection->link);
		if (http->connections.length >= http->service->connections_max)
			make_room(http);
		return;
	}
	g_queue_unlink(&http->connections, &connection->link);
	g_free(connection);
	/* At its limit libmicrohttpd stops listening, and starts again only in its next run. */
	want_turn(http);
}

static int open_socket(const char *text, GError **error)
{
	struct sockaddr_storage address;
	socklen_t size = parse_listen_address(text, &address, error);

	if (!size)
		return -1;

	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN))
		return fd;
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

static struct MHD_Daemon *start_daemon(struct http *http, int fd,
				       const struct http_settings *settings)
{
	struct MHD_OptionItem tls[] = {
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)settings->certificate },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)settings->key },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END },
	}, none[] = { { MHD_OPTION_END } };

	/* clang-format off */
	return mhd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (settings->key ? MHD_USE_TLS : 0), 0,
		NULL, NULL, answer, http,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, http->service->connections_max,
		MHD_OPTION_CONNECTION_TIMEOUT, http->service->idle_limit_s,
		MHD_OPTION_NOTIFY_CONNECTION, connection_changed, http,
		MHD_OPTION_URI_LOG_CALLBACK, new_request, http,
		MHD_OPTION_NOTIFY_COMPLETED, free_request, http,
		MHD_OPTION_ARRAY, settings->key ? tls : none,
		MHD_OPTION_END);
	/* clang-format on */
}

struct http *http_open(uv_loop_t *uv, struct console_scheduler *scheduler,
		       const struct http_service *service, void *arg, GError **error)
{
	struct http_settings settings = service->settings(scheduler->sm->config);
	int fd = mhd_load(error) ? open_socket(settings.address, error) : -1;

	if (fd < 0)
		return NULL;

	struct http *http = g_new(struct http, 1);

	*http = (struct http){ scheduler, service, arg, .turn = { run, http } };
	http->daemon = start_daemon(http, fd, &settings);
	if (!http->daemon) {
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
				    "libmicrohttpd did not start");
		g_free(http);
		return NULL;
	}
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
	for (GList *at = http->connections.head; at; at = at->next)
		resume(at->data);
	uv_close((uv_handle_t *)&http->poll, closed);
	mhd.stop_daemon(http->daemon);
	scheduler_leave(http->scheduler, &http->turn);
	timer_free(http->timer);
}
